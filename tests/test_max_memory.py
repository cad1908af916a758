"""`max_memory` bounds what a fit allocates, and changes no label."""

import tracemalloc

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

from ckmeans import BisectingKMeans, KMeans

pytestmark = pytest.mark.filterwarnings("ignore::ckmeans.ConvergenceWarning")

# Rows, columns, centres and algorithm, for each thing that the allowance pays for.
CASES = {
    "tiles": (80_000, 44, 8, "auto"),
    "grouped tiles": (60_000, 40, 100, "auto"),
    "codes": (20_000, 700, 6, "elkan"),
    "bounds": (20_000, 170, 500, "elkan"),
    "tree": (100_000, 30, 20, "tree"),
}
ALLOWANCE = 3 << 20


def peak_of_fit(model, X):
    """Return the most bytes held at once. The kernels allocate through NumPy, so they count."""
    tracemalloc.start()
    try:
        model.set_params(n_threads=2).fit(X)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def check_limit(model, X):
    (n, d), k = X.shape, model.n_clusters
    stripes = min(n * (d + 16), 64 * 8 * k * (d + 32), 8 << 20)  # Of partial sums.
    promised = ALLOWANCE + 64 * n + 8 * (8 * k * d) + stripes
    assert peak_of_fit(model, X) > promised  # Or the limit would have nothing to do.
    labels = model.labels_
    assert peak_of_fit(model.set_params(max_memory=ALLOWANCE), X) < promised
    assert_array_equal(model.labels_, labels)


@pytest.mark.parametrize("case", CASES)
def test_a_loop_stays_within_the_allowance(case):
    n, d, k, algorithm = CASES[case]
    X = reference.blobs(n, d, 12, spread=0.3)[0].astype(np.float32)
    check_limit(KMeans(k, init=X[:k], max_iter=6, algorithm=algorithm), X)


@pytest.mark.parametrize(("kind", "d"), [(KMeans, 100), (BisectingKMeans, 32)])
def test_a_default_fit_stays_within_the_allowance(kind, d):
    X = reference.blobs(60_000, d, 6)[0].astype(np.float32)
    check_limit(kind(6, random_state=0), X)


def test_column_major_rows_are_copied_only_within_the_allowance():
    X = reference.blobs(40_000, 100, 6)[0].astype(np.float32, "F")
    model = BisectingKMeans(6, random_state=0)
    assert peak_of_fit(model, X) > X.nbytes
    check_limit(model, X)


@pytest.mark.parametrize(("side", "factor"), [(20_000, 2), (40_000, 1)])
def test_the_default_allowance_has_room_for_that_copy_unless_it_is_huge(side, factor):
    overlapping = np.lib.stride_tricks.as_strided(np.zeros(3 * side, "u1"), (side, side), (1, 2))
    assert reference.points_of(overlapping).memory == factor * side**2
    assert reference.points_of(overlapping.T).memory == side**2
