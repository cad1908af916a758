"""Excel workbooks: a sheet's rows go through the same layout finder as lines of text."""

from __future__ import annotations

import datetime
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

from ckmeans.extras import require
from ckmeans.io.cells import TypedCell, count, quote
from ckmeans.io.columns import cell_of, columns_of_rows
from ckmeans.io.layout import SAMPLE_ROWS, find_layout
from ckmeans.io.options import ReadOptions
from ckmeans.io.records import Record
from ckmeans.io.table import Table, laid_out_table, listing

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_576, 16_384, 32_767
_LAST_MOMENT = datetime.datetime(9999, 12, 31, 23, 59, 59)
# Excel keeps 15 digits, and would drop a leading zero or plus sign.
_SAFE_NUMBER = re.compile(r"(?=.{1,15}$)-?(0|[1-9][0-9]*)(\.[0-9]+)?")
# A workbook spells a control character as _x000D_, and the underscore of such a text as _x005F_.
_ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_LOOKS_ESCAPED = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CALENDAR_FORMAT = re.compile("[dy]|mmm", re.IGNORECASE)


def read_workbook(path: Path, options: ReadOptions) -> Table:
    name, records, others = _read_sheet(path, options.sheet)
    _unify_durations(records)
    width = max((len(cells) for _, cells in records), default=0)
    for _, cells in records:
        cells.extend([""] * (width - len(cells)))
    layout = find_layout(records[:SAMPLE_ROWS], None, options.header)
    columns = columns_of_rows((cells for _, cells in layout.rows(records)), layout.width)
    table = laid_out_table(columns, layout, lambda: iter(records), options)
    if others and options.sheet is None:
        table.notes.insert(0, f"Read the sheet {quote(name)}, and not {listing(others)}.")
    return table


def _read_sheet(path: Path, wanted: str | None) -> tuple[str, list[Record], list[str]]:
    """The name and rows of the wanted or else the fullest sheet, and the other sheets in use."""
    openpyxl = require("openpyxl", "tables")
    with open(path, "rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which hold no data.
        _refuse_strict(stream)
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sizes = {
                sheet.title: sum(sum(map(bool, row.cells)) for row in _records(sheet, SAMPLE_ROWS))
                for sheet in book.worksheets
                if sheet.sheet_state == "visible" or sheet.title == wanted
            }
            name = wanted or max(sizes, key=sizes.__getitem__)
            records = _records(book[name], None) if name in sizes else None
        except MemoryError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
            raise ValueError(f"the workbook is damaged or is not an xlsx file ({error})") from None
    if records is None:
        raise ValueError(f"no sheet named {quote(name)}; the sheets are {listing(list(sizes))}")
    return name, records, [other for other, size in sizes.items() if size and other != name]


def _refuse_strict(stream: BinaryIO) -> None:
    """openpyxl finds no sheet in a Strict workbook. Damage is left for it to report."""
    start = b""
    with suppress(Exception), zipfile.ZipFile(stream) as archive:
        start = archive.open("xl/workbook.xml").read(4096)
    if b"purl.oclc.org/ooxml/spreadsheetml" in start:
        raise ValueError(
            "Strict Open XML (OOXML) workbooks cannot be read: "
            "save it as an ordinary Excel Workbook (.xlsx) or as CSV"
        )


def _records(sheet: Any, last_row: int | None) -> list[Record]:
    sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
    records = []
    for line, row in enumerate(sheet.iter_rows(max_row=last_row), start=1):
        cells = [_text_of(cell) for cell in row]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            records.append(Record(line, cells))
    return records


def _text_of(cell: Any) -> str:
    value = cell.value
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, str):
        return _ESCAPED.sub(lambda escape: chr(int(escape[1], 16)), value)
    if isinstance(value, datetime.datetime):
        if value.year < 1905 and not _CALENDAR_FORMAT.search(cell.number_format):
            # A duration of over a day, in a format such as h:mm.
            days = require("openpyxl.utils.datetime", "tables").to_excel(
                value, cell.parent.parent.epoch
            )
            return cell_of(datetime.timedelta(seconds=round(days * 86_400, 3)))
        if value.time() == datetime.time():
            return cell_of(value.date())
    return cell_of(value)


def _unify_durations(records: list[Record]) -> None:
    """Among durations, what looks like a time of day is one that is under a day."""
    typed = [
        (cells, i, cell.value)
        for _, cells in records
        for i, cell in enumerate(cells)
        if isinstance(cell, TypedCell)
        and isinstance(cell.value, (datetime.time, datetime.timedelta))
    ]
    with_durations = {i for _, i, value in typed if isinstance(value, datetime.timedelta)}
    for cells, i, value in typed:
        if i in with_durations and isinstance(value, datetime.time):
            midnight = datetime.datetime.min
            cells[i] = cell_of(datetime.datetime.combine(midnight, value) - midnight)


def check_sheet_size(n_rows: int, n_columns: int) -> None:
    if n_rows > _MOST_ROWS or n_columns > _MOST_COLUMNS:
        raise ValueError(
            f"{count(n_rows, 'row')} of {count(n_columns, 'column')} do not fit on a sheet, "
            f"which holds {_MOST_ROWS:,} by {_MOST_COLUMNS:,}: write a .csv file"
        )


def write_workbook(stream: BinaryIO, rows: Iterable[Sequence[str]], numbers: bool) -> None:
    """Write one sheet. With `numbers`, text that Excel would show unchanged becomes a number."""
    openpyxl = require("openpyxl", "tables")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("clusters")

    def stored(text: str, line: int) -> Any:
        value = text.value if isinstance(text, TypedCell) else text
        if not text:
            return None
        if isinstance(value, float) and math.isfinite(value):
            return float(text)  # A float32's 0.1, and not its 0.10000000149.
        if isinstance(value, bool) or _is_sheet_time(value):
            return value
        if (
            isinstance(value, Decimal)
            and Decimal(f"{float(value):.15g}") == value
            and abs(value) < 1e15
        ):
            return float(value)
        if (numbers or isinstance(value, int)) and line > 1 and _SAFE_NUMBER.fullmatch(text):
            return float(text) if "." in text else int(text)
        escaped = _LOOKS_ESCAPED.sub("_x005F_", str(text))
        if len(escaped) > _LONGEST_TEXT or _NOT_IN_XML.search(text):
            raise ValueError(f"a sheet cannot hold {quote(text)} in row {line}: write a .csv file")
        cell = openpyxl.cell.WriteOnlyCell(sheet, escaped)
        cell.data_type = "s"  # Or a leading = would make it a formula.
        return cell

    try:
        for line, row in enumerate(rows, start=1):
            sheet.append([stored(text, line) for text in row])
    finally:
        book.save(stream)  # Also on failure, since only saving removes openpyxl's own draft.


def _is_sheet_time(value: Any) -> bool:
    """Whether a sheet holds this as it is: from 1900 to 9999, without a zone."""
    if isinstance(value, datetime.timedelta):
        return value >= datetime.timedelta()
    if not isinstance(value, (datetime.date, datetime.time)) or getattr(value, "tzinfo", None):
        return False
    if isinstance(value, datetime.datetime) and value > _LAST_MOMENT:
        return False
    return isinstance(value, datetime.time) or value.year >= 1900
