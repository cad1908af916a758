"""``algorithm="auto"`` against each forced algorithm, over a grid of shapes."""

from functools import partial

from benchmarks import entries, workloads
from benchmarks.race import OURS, Case, Suite

ITERATIONS = 20
WIDTHS = (1, 2, 3, 6, 12, 32, 96, 384, 1536)
ROWS_AND_K = (
    (100, 2),
    (100, 16),
    (5000, 8),
    (5000, 256),
    (100_000, 2),
    (100_000, 32),
    (100_000, 512),
    (30_000, 4096),
    (2_000_000, 8),
    (2_000_000, 128),
)
WIDEST_TREE = 32
# The grid leaves out larger inputs and costlier passes, but for a few far corners.
MOST_ELEMENTS = 15_000_000
MOST_WORK = 2_500_000_000
FAR_CORNERS = ((8000, 1536, 1024), (20_000, 96, 4096))


def shapes() -> list[tuple[int, int, int]]:
    grid = [(n, d, k) for d in WIDTHS for n, k in ROWS_AND_K]
    affordable = [
        (n, d, k) for n, d, k in grid if n * d <= MOST_ELEMENTS and n * k * (d + 8) <= MOST_WORK
    ]
    return [*affordable, *FAR_CORNERS]


def cases() -> list[Case]:
    lloyd = partial(entries.lloyd, OURS, ITERATIONS, assess=entries.no_measures)
    found = []
    for n, d, k in shapes():
        forced = ["elkan", "lloyd", "tree"] if d <= WIDEST_TREE else ["elkan", "lloyd"]
        contenders = {OURS: lloyd()} | {name: lloyd(algorithm=name) for name in forced}
        # Twice as many groups as centres keeps the loop from settling at once.
        kinds = {
            "clustered": partial(workloads.blobs, n, d, 2 * k),
            "noise": partial(workloads.noise, n, d),
        }
        found += [
            Case(f"{kind}, n={n}, d={d}, k={k}", rows, k, contenders)
            for kind, rows in kinds.items()
        ]
    return found


SUITES = {
    "sweep": Suite(
        'algorithm="auto" against forced choices',
        cases,
        f"Up to {ITERATIONS} iterations from one start, in float32. A ratio of 0.83 means that the "
        "automatic choice took 20% longer than the best forced one.",
        ratio="Best forced over auto",
        repeat_seconds=0.15,
        internal=True,
    ),
}
