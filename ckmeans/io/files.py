"""From a path to a table, by the reader that its suffix calls for."""

from __future__ import annotations

import gzip
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.io.columns import Column
from ckmeans.io.frames import table_of_array
from ckmeans.io.options import ReadOptions
from ckmeans.io.table import Table
from ckmeans.io.text import ARFF_REFUSAL, FastParser, TextFile, parse_with_numpy, read_text

FilePath = str | os.PathLike[str]
PARQUET_SUFFIXES = (".parquet", ".pq")
UNREADABLE_SUFFIXES = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".feather"),
    *(".json", ".jsonl", ".npz", ".zip", ".bz2", ".xz", ".pkl", ".geojson"),
)
# Below these, Arrow takes longer to import than the file takes to read without it.
_LEAST_BYTES_FOR_ARROW, _LEAST_BYTES_OF_NUMBERS = 1 << 20, 12 << 20
_MOST_COLUMNS_FOR_ARROW = 2048  # It has a cost for each, which NumPy's parser has not.


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Make a fault in a file's contents a ValueError that starts with the file's name."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{os.fspath(path)}: the file is not {getattr(error, 'encoding', 'readable')} text: "
            "save it as CSV UTF-8, or set encoding (such as cp1252 or utf-16)"
        ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{os.fspath(path)}: the file is damaged ({error})") from None
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def suffix_of(path: FilePath) -> str:
    return Path(path).suffix.lower()


def open_table(
    path: FilePath, options: ReadOptions, fast_parser: FastParser | None = None
) -> Table:
    _check_is_file(path)
    suffix = suffix_of(path)
    if suffix == ".arff":
        raise ValueError(ARFF_REFUSAL)
    if suffix in UNREADABLE_SUFFIXES:
        raise ValueError(f"{suffix} files cannot be read: use text, .xlsx, .parquet or .npy")
    if suffix in (".xlsx", ".xlsm"):
        from ckmeans.io.workbook import read_workbook

        return read_workbook(Path(path), options)
    if suffix not in (".npy", *PARQUET_SUFFIXES):
        return read_text(Path(path), options, fast_parser or _parse_if_large)
    if suffix == ".npy":
        table = table_of_array(map_array(path))
    else:
        from ckmeans.io.parquet import read_parquet

        table = read_parquet(Path(path), options)
    table.missing, table.decimal = options.missing, options.decimal
    return table


def map_array(path: FilePath) -> NDArray[Any]:
    """Map a .npy file, so that its header alone can never cause a large allocation."""
    _check_is_file(path)
    try:
        array: NDArray[Any] = np.lib.format.open_memmap(os.fspath(path), mode="r")
    except (ValueError, OverflowError, SyntaxError, TypeError, TokenError) as error:
        raise ValueError(f"the file is damaged or is not a .npy of numbers ({error})") from None
    return array.reshape(-1, 1) if array.ndim == 1 else array


def _check_is_file(path: FilePath) -> None:
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        raise ValueError("this is a folder, not a file")
    if not stat.S_ISREG(mode):
        raise ValueError("a pipe or device cannot be read twice: save its contents to a file")


def parse_coordinates(file: TextFile) -> list[Column] | None:
    """First try the parsers that read numbers as they go, and so read 007 as 7."""
    if file.layout.width <= _MOST_COLUMNS_FOR_ARROW and _suits_arrow(file, _LEAST_BYTES_OF_NUMBERS):
        from ckmeans.io.arrow_csv import parse_numbers_with_arrow

        if columns := parse_numbers_with_arrow(file):
            return columns
    return parse_with_numpy(file) or _parse_if_large(file)


def _parse_if_large(file: TextFile) -> list[Column] | None:
    if not _suits_arrow(file, _LEAST_BYTES_FOR_ARROW):
        return None
    from ckmeans.io.arrow_csv import parse_with_arrow

    return parse_with_arrow(file)


def _suits_arrow(file: TextFile, least_bytes: int) -> bool:
    is_large = file.path.stat().st_size >= least_bytes
    # Arrow reads ahead on a thread of its own, even when told to parse on one.
    return is_large and file.options.n_threads != 1 and find_spec("pyarrow") is not None
