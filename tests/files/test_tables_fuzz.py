"""Random tables saved in random ways, and random damage to them."""

import csv
import io
import random

import numpy as np
import pytest

from ckmeans.io.files import naming, open_table
from ckmeans.io.options import ReadOptions
from ckmeans.io.table import JOINT
from ckmeans.io.text import parse_with_numpy
from ckmeans.io.values import read_numbers

WORDS = ["red", "New York", "Lee, Ann", "a;b", "Zürich", 'the "one"', "#ff0000", "x|y", "Flat 3"]
NAMES = ["age", "net income", "height (cm)", "score", "q1", "größe", "lat", "weight, kg"]
TITLES = [
    "A report of all the sales of the first quarter",
    "# exported 2024-01-05",
    "Survey",
    "Year: 2024",
]
SPLINTERS = [*'",;\t |\n\r#.-e0\x00', "\ufeff", '""', "\n\n", "nan", "sep=", "```", "1e999", "é"]


def random_file(rng):
    """A file's text, its column names (or None), and its columns of floats or strings."""
    n_rows, width = rng.randint(4, 30), rng.randint(2, 6)
    kinds = [rng.choice(["whole", "fraction"])]
    kinds += rng.choices(["whole", "fraction", "text"], k=width - 1)
    rng.shuffle(kinds)
    draw = {
        "whole": lambda: float(rng.randint(-99, 999)),
        "fraction": lambda: round(rng.gauss(0, 200), 2),
        "text": lambda: rng.choice(WORDS),
    }
    columns = [[draw[kind]() for _ in range(n_rows)] for kind in kinds]
    names = rng.sample(NAMES, width) if rng.random() < 0.6 else None
    delimiter = rng.choice(",;\t| ")
    decimal = rng.choice("..,")

    def spell(value):
        return value if isinstance(value, str) else f"{value:g}".replace(".", decimal)

    rows = ([names] if names else []) + [
        list(map(spell, row)) for row in zip(*columns, strict=True)
    ]
    if rng.random() < 0.15:
        rows = [[*row, ""] for row in rows]
    if rng.random() < 0.3:
        rows.insert(rng.randrange(1, len(rows)), [])
    end = rng.choice(["\n", "\r\n", "\r"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = io.StringIO(newline="")
    if rng.random() < 0.3:
        padding = delimiter * (width - 1) if rng.random() < 0.5 else ""
        text.write(rng.choice(TITLES) + padding + end * rng.randint(1, 2))
    csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting).writerows(rows)
    return rng.choice(["", "\ufeff"]) + text.getvalue(), names, columns


def contents(path, fast_parser):
    with naming(path):
        table = open_table(path, ReadOptions(), fast_parser)
        columns = []
        for name, column in table.columns.items():
            numbers = read_numbers(table, name)
            if numbers.distinct_words:
                columns.append([column.cell(row).strip() for row in range(table.n_rows)])
            else:
                columns.append([None if np.isnan(value) else value for value in numbers.values])
        assert len(list(table.rows())) == table.n_rows
        if (joined := table.joined_rows()) is not None:
            assert [row.split(JOINT) for row in joined] == list(table.rows())
    return table.header and list(table.columns), columns


def cell_by_cell(file):
    return None


def outcome(path, fast_parser):
    try:
        return contents(path, fast_parser)
    except ValueError as error:
        return str(error)


def test_a_table_comes_back_as_it_was_written(tmp_path):
    path = tmp_path / "table.txt"
    refused = 0
    for seed in range(400):
        text, names, columns = random_file(random.Random(seed))
        path.write_bytes(text.encode())
        read = outcome(path, cell_by_cell)
        if isinstance(read, str):
            assert "line" in read, (seed, text)
            refused += 1
        else:
            assert read == (names, columns), (seed, text)
    assert refused <= 4


def damaged(text, rng):
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(text) + 1)
        text = (
            text[:at] + rng.choice(SPLINTERS) * rng.randint(0, 2) + text[at + rng.randint(0, 2) :]
        )
    return text


@pytest.mark.parametrize("parser", ["numpy", "parse_with_arrow", "parse_numbers_with_arrow"])
def test_fast_parsers_agree_with_the_plain_one_on_damaged_files(tmp_path, parser):
    fast_parser = parse_with_numpy
    if parser != "numpy":
        pytest.importorskip("pyarrow")
        from ckmeans.io import arrow_csv

        fast_parser = getattr(arrow_csv, parser)
    path = tmp_path / "table.txt"
    accepted = []

    def watched(file):
        columns = fast_parser(file)
        accepted.append(columns is not None)
        return columns

    for seed in range(300):
        rng = random.Random(seed)
        text = damaged(random_file(rng)[0], rng)
        path.write_bytes(text.encode())
        assert outcome(path, watched) == outcome(path, cell_by_cell), (seed, text)
    assert sum(accepted) >= 60  # A parser that always declined would agree too.
