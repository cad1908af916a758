"""Race ckmeans against other libraries, print Markdown tables and save the raw results."""

import argparse
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks import environment, report, results
from benchmarks.runner import Runner, Selection
from benchmarks.sources import MissingInputError
from benchmarks.suites import SUITES


def suites_named(word: str) -> list[str]:
    """Expand a suite's name, the word that starts a family of names, or "all"."""
    if word in SUITES:
        return [word]
    if family := [name for name in SUITES if word == "all" or name.startswith(f"{word}_")]:
        return family
    raise argparse.ArgumentTypeError(f"no suite is named {word!r}; --help lists them")


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:28}{suite.title}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"suites:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "suites",
        nargs="+",
        type=suites_named,
        metavar="SUITE",
        help='a name below, a family such as "quality", or "all"',
    )
    add("--only", default="", metavar="TEXT", help="run the cases that contain TEXT; saves nothing")
    add(
        "--isa",
        action="append",
        default=[],
        help="also time ckmeans on this instruction set, in the races against peers",
    )
    add("--results", type=Path, default=results.FOLDER, metavar="FOLDER", help="for saved results")
    sides = parser.add_mutually_exclusive_group().add_argument
    sides(
        "--ours-only",
        action="store_true",
        help="time ckmeans alone, beside the peers' saved times; saves nothing",
    )
    sides("--peers-only", action="store_true", help="time and save the peers alone")
    sides("--saved", action="store_true", help="print the saved results and time nothing")
    return parser.parse_args()


def run_suite(name: str, selection: Selection, folder: Path) -> results.Table:
    saved = results.load(name, folder)["cases"]
    table = {}
    with closing(Runner(name, SUITES[name], selection)) as runner:
        for case in SUITES[name].cases():
            if selection.only in case.name and (row := runner.run(case, saved.get(case.name, {}))):
                table[case.name] = row
                if sys.stderr.isatty():
                    print(f"{name}: {case.name}", file=sys.stderr)
    return table


def print_saved(names: list[str], folder: Path) -> None:
    for name in names:
        saved = results.load(name, folder)
        if saved["cases"]:
            print(report.suite_report(SUITES[name], saved["cases"]))
            print(report.environment_report(saved["environment"]), end="\n\n")
        else:
            print(f"{name}: nothing is saved", file=sys.stderr)


def run_and_print(names: list[str], selection: Selection, folder: Path) -> bool:
    """Return whether every contender ran without failure."""
    machine = environment.describe()
    succeeded = True
    for name in names:
        start = time.perf_counter()
        try:
            table = run_suite(name, selection, folder)
        except MissingInputError as error:
            print(f"{name}: {error}", file=sys.stderr)
            succeeded = False
            continue
        print(f"{name}: {len(table)} cases, {time.perf_counter() - start:.0f} s", file=sys.stderr)
        if table:
            print(report.suite_report(SUITES[name], table), flush=True)
            succeeded &= not any(
                "failure" in each for row in table.values() for each in row.values()
            )
            if selection.peers and not selection.only:
                results.save(name, table, machine, folder)
    print(report.environment_report(machine))
    return succeeded


def main() -> int:
    arguments = parse_arguments()
    names = [name for family in arguments.suites for name in family]
    if arguments.saved:
        print_saved(names, arguments.results)
        return 0
    selection = Selection(
        arguments.only, arguments.isa, ours=not arguments.peers_only, peers=not arguments.ours_only
    )
    return 0 if run_and_print(names, selection, arguments.results) else 1


if __name__ == "__main__":
    sys.exit(main())
