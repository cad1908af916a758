"""Where a table starts among the first rows of a file or sheet, and what its columns are called.

Every reader of text and workbooks decides this here, so that all agree on what is data.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from ckmeans.io.cells import count, is_number, is_word, parse_number, proven_decimal, quote
from ckmeans.io.records import SPACES, Record, commonest_width

SAMPLE_ROWS = 200
_JUDGED_ROWS = 25
_UNIT = re.compile(
    r"[-%$€£]|\(\D.*\)|\[\D.*\]|[kcmµn]?[mgls]|°[cf]?|deg|min|h|years?|days?|usd|eur|gbp|km/h|m/s",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"(sources?|notes?|quelle) ?:|\*+ ?\w|©", re.IGNORECASE)
# What SurveyMonkey writes under a question that has no parts.
_WHOLE_QUESTION = ("Response", "Open-Ended Response")


@dataclass(frozen=True)
class Layout:
    header: list[str] | None  # As typed, and `width` long.
    first_line: int  # Of the data.
    width: int
    least_width: int  # Cells past this are empty in the sample, so a row may leave them out.
    decimal: str | None  # If the sample proves it.
    unclear: dict[int, str]  # For a column, a cell such as 28.000 whose point may mark thousands.
    notes: list[str]

    def rows(self, records: Iterable[Record]) -> Iterator[Record]:
        """The data among all of a file's records, each exactly `width` cells long."""
        for record in records:
            line, cells = record
            if line < self.first_line:
                continue
            if len(cells) == self.width:
                yield record
            elif _fits(cells, self.least_width, self.width):
                yield Record(line, padded(cells, self.width))
            elif not (_is_comment(cells) or is_footnote(cells)):
                raise _wrong_width(record, self.least_width)


def find_layout(
    sample: list[Record],
    delimiter: str | None,
    has_header: bool | None,
    quoted_lines: Container[int] = (),
) -> Layout:
    """Lay out a table from its first records. A sheet has no delimiter.

    `quoted_lines` are the numbers of the lines that start with a quotation mark.
    """
    if not sample:
        raise ValueError("there are no rows")
    body = [cells for _, cells in sample if not _is_comment(cells)] or [sample[-1].cells]
    width = commonest_width(body)
    least_width = max(_filled_width(cells) for cells in body if len(cells) == width)
    if delimiter == SPACES:
        sample = [_join_comment_mark(record) for record in sample]
    fitting = [record for record in sample if _fits(record.cells, least_width, width)]
    fitting = [Record(line, padded(cells, width)) for line, cells in fitting]
    if not fitting:
        raise ValueError("there are no rows, only comments")

    numeric = _number_columns([cells for _, cells in fitting], least_width)
    header = (
        None if has_header is False else _find_header(fitting, numeric, least_width, has_header)
    )
    data = [record for record in fitting if header is None or record.line > header.line]
    if header and (joined := _join_questions_and_parts(fitting, header)):
        header = joined
        fitting = data = [record for record in fitting if record.line > joined.line]
        sample = [record for record in sample if record.line >= joined.line]
    while header and data and _restates_header(data, numeric):
        data = data[1:]
    while data and _precedes_data(data[0].cells, numeric, header is not None, len(data)):
        del data[0]
    if not data:
        raise ValueError("there are column names but no rows below them")
    above = [record for record in sample if record.line < (header or data[0]).line]
    if above and has_header is not False and (header is None or not numeric):
        is_quoted = above[-1].line in quoted_lines and fitting[0].line in quoted_lines
        short = _header_over_row_names(above[-1], fitting, least_width, is_quoted)
        if short:
            header, data = Record(short.line, padded(short.cells, width)), fitting
            above.pop()
    is_sure = header is not None and bool(numeric)
    _refuse_lost_rows(above, least_width, delimiter, is_sure)

    first_line = data[0].line
    skipped = [record for record in sample if header and header.line < record.line < first_line]
    for record in skipped:
        if not _fits(record.cells, least_width, width) and not _is_comment(record.cells):
            raise _wrong_width(record, least_width)
    unread = [record for record in above + skipped if not _is_comment(record.cells)]
    notes = [_skip_note(unread)] if unread else []
    if header and any(map(is_number, header.cells)):
        notes.append(f"Line {header.line} was read as column names, though it holds numbers.")
    elif header is None and has_header is None and any(map(is_word, data[0].cells)):
        notes.append(f"No column names were found, so line {first_line} was read as data.")
    names = header and [re.sub(r"^# (?!of )", "", header.cells[0]), *header.cells[1:]]
    decimal = proven_decimal(cells[i] for _, cells in data for i in numeric[:50])
    unclear = {}
    if delimiter == ";" and decimal is None:  # The delimiter hints at decimal commas.
        pointed = ((i, cells[i]) for _, cells in data[::-1] for i in numeric if "." in cells[i])
        unclear = {i: cell for i, cell in pointed if parse_number(cell, ",") is not None}
    return Layout(names or None, first_line, width, least_width, decimal, unclear, notes)


def _filled_width(cells: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)


def _fits(cells: list[str], least_width: int, width: int) -> bool:
    return len(cells) >= least_width and not any(map(str.strip, cells[width:]))


def padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _is_comment(cells: list[str]) -> bool:
    """A bare # starts a comment, but #N/A and #ff0000 are cells."""
    first = cells[0]
    return first.startswith(("# ", "##")) or first == "#"


def is_footnote(cells: list[str]) -> bool:
    return _filled_width(cells) == 1 and _FOOTNOTE.match(cells[0].strip()) is not None


def _join_comment_mark(record: Record) -> Record:
    """Between spaces, the # of '# x y' is no column of its own."""
    line, cells = record
    return Record(line, [f"# {cells[1]}", *cells[2:]]) if cells[0] == "#" and cells[1:] else record


def _wrong_width(record: Record, width: int) -> ValueError:
    return ValueError(
        f"line {record.line} has {count(len(record.cells), 'cell')} where the other rows have "
        f"{width}: it starts with {quote(record.cells[0])}"
    )


def _number_columns(rows: list[list[str]], width: int) -> list[int]:
    """Columns with more numbers than words, judged on the rows farthest from any title."""
    last = rows[len(rows) // 2 :][-_JUDGED_ROWS:]
    return [i for i in range(width) if sum(is_number(row[i]) - is_word(row[i]) for row in last) > 0]


def _is_title(cells: list[str]) -> bool:
    """A comment, or a lone text in a row padded to the table's width."""
    filled = [cell for cell in cells if cell.strip()]
    return cells[0].startswith("# ") or (len(cells) > 1 and len(filled) == 1 and is_word(filled[0]))


def _is_setting(cells: list[str]) -> bool:
    """A line of export details, such as 'Year:, 2024'."""
    return cells[0].rstrip().endswith(":") and _filled_width(cells) == 2


def _precedes_data(cells: list[str], numeric: list[int], has_header: bool, left: int) -> bool:
    """Whether the row at the top of the data is a title or gives units."""
    if not has_header:
        return left > 1 and (_is_title(cells) or _is_setting(cells))
    filled = [cell.strip() for cell in cells if cell.strip()]
    if all(re.fullmatch(r":?-{3,}:?", cell) for cell in filled):
        return True
    gives_units = all(_UNIT.fullmatch(cell) for cell in filled)
    return gives_units and any(cells[i].strip() for i in numeric)


def _join_questions_and_parts(rows: list[Record], header: Record) -> Record | None:
    """One header from SurveyMonkey's two: a question spans the parts that are named below it."""
    for (top, questions), (line, parts) in pairwise(rows[:_JUDGED_ROWS]):
        marked = [i for i, part in enumerate(parts) if part in _WHOLE_QUESTION]
        if header.line not in (top, line) or not marked:
            continue
        if any(row.cells[i] == parts[i] for row in rows if row.line != line for i in marked):
            return None
        spanning = list(questions)
        for i in range(1, len(spanning)):
            spanning[i] = spanning[i] or spanning[i - 1]
        names = [
            question if part in ("", *_WHOLE_QUESTION) else f"{part} ({question})"
            for question, part in zip(spanning, parts, strict=True)
        ]
        return Record(line, names)
    return None


def _restates_header(data: list[Record], numeric: list[int]) -> bool:
    """Whether the top row describes the columns again, as the questions under Q1, Q2 do."""
    cells, *below = (record.cells for record in data)
    if cells[0].startswith('{"ImportId"'):  # Qualtrics
        return True
    if below and below[0][0].startswith('{"ImportId"'):
        return True
    is_phrases = all(map(is_word, cells)) and 2 * sum(" " in c.strip() for c in cells) > len(cells)
    if not is_phrases or len(below) < 10 or len(set(cells)) < len(cells):
        return False
    columns = [set(column) for column in zip(*below, strict=True)]
    telling = [i for i, seen in enumerate(columns) if i in numeric or 5 * len(seen) <= len(below)]
    return len(telling) > 1 and not any(map(set.__contains__, columns, cells))


def _find_header(
    rows: list[Record], numeric: list[int], width: int, required: bool | None
) -> Record | None:
    """The row that names the columns. It is the fullest of those above the first data."""
    candidates: list[Record] = []
    for position, record in enumerate(rows[:_JUDGED_ROWS]):
        cells = record.cells
        if _is_setting(cells):
            continue
        below = [row.cells for row in rows[position + 1 :]]
        is_title = _is_title(cells)
        if _names_columns(cells, below, numeric):
            candidates.append(record)
            if not is_title and not numeric and all(map(str.strip, cells[1:])):
                break
        elif not is_title:
            if required and all(_is_title(row.cells) for row in candidates):
                return record
            break
    candidates = [row for row in candidates if _could_be_header(row.cells[:width])]
    if not candidates:
        return None
    lines = {row.line for row in rows}

    def merit(row: Record) -> tuple[bool, bool, int]:
        distinct = {cell.strip() for cell in row.cells} - {""}
        return not row.cells[0].startswith("# "), row.line + 1 in lines, len(distinct)

    most = max(merit(row)[2] for row in candidates)
    return max((row for row in candidates if 2 * merit(row)[2] > most), key=merit)


def _could_be_header(cells: list[str]) -> bool:
    """A lone text is a title, unless it stands over the only column besides row names."""
    filled = [i for i, cell in enumerate(cells) if cell.strip()]
    if cells[0].startswith("# ") and not all(cell.strip()[:1].isalpha() for cell in cells[1:]):
        return False
    return len(filled) > 1 or filled == [len(cells) - 1]


def _names_columns(cells: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Whether a row is unlike the data below it."""
    if not numeric:
        filled = [i for i, cell in enumerate(cells) if cell.strip()]
        recurring = sum(any(row[i].strip() == cells[i].strip() for row in below) for i in filled)
        return 2 * recurring < len(filled)
    words = sum(is_word(cells[i]) for i in numeric)
    numbers = [cells[i].strip() for i in numeric if is_number(cells[i])]
    if words > len(numbers):
        return True
    if len(numbers) < 2 or not below or not all(n.isascii() and n.isdigit() for n in numbers):
        return False
    if all(map(_is_year, numbers)) and all(a < b for a, b in pairwise(numbers)):
        has_label = len(numbers) < _filled_width(cells)
        return has_label and not any(_is_year(row[numeric[-1]].strip()) for row in below)
    # pandas numbers unnamed columns from 0. Only a row that could not be data counts as such.
    if numbers != [str(i) for i in range(len(numbers))] or any(map(is_word, cells)):
        return False
    if not cells[0].strip():
        return all(row[0].strip() for row in below)
    return len(below) >= 10 and all("." in row[i] for row in below[:_JUDGED_ROWS] for i in numeric)


def _is_year(cell: str) -> bool:
    return re.fullmatch(r"(19|20)\d\d", cell) is not None


def _header_over_row_names(
    record: Record, rows: list[Record], width: int, is_quoted: bool
) -> Record | None:
    """R writes no name above its row names, which leaves the header one cell short.

    By default it quotes them. Bare numbers must count upwards, or the line may be a title.
    """
    names = [cells[0].strip() for _, cells in rows]
    numbers = [int(name) for name in names if re.fullmatch("[0-9]{1,18}", name)]
    is_rising = len(numbers) == len(names) >= 3 and all(a < b for a, b in pairwise(numbers))
    are_counted = width > 2 and is_rising
    are_distinct = len(set(names)) == len(names)
    are_names = are_distinct and (is_quoted or are_counted or all(map(is_word, names)))
    is_short = len(record.cells) == width - 1 and all(map(is_word, record.cells))
    is_phrase = len(record.cells) == 1 and " " in record.cells[0].strip()
    if are_names and is_short and not is_phrase and record.line + 1 == rows[0].line:
        return Record(record.line, ["", *record.cells])
    return None


def _refuse_lost_rows(
    above: list[Record], width: int, delimiter: str | None, header_is_sure: bool
) -> None:
    """What is skipped as a title must not be a damaged row of data or of names."""
    if header_is_sure:
        return
    for record in above:
        cells = [cell for cell in record.cells if cell.strip()]
        if _is_comment(record.cells) or _is_setting(record.cells) or len(record.cells) == width:
            continue
        is_numbers = 2 * sum(map(is_number, cells)) > len(cells)
        is_wide = delimiter != SPACES and len(cells) > max(2, width // 2)
        if is_numbers or is_wide:
            raise _wrong_width(record, width)


def _skip_note(skipped: list[Record]) -> str:
    text = " ".join(cell.strip() for cell in skipped[0].cells if cell.strip())
    return f"Skipped {count(len(skipped), 'line')} above the data, starting with {quote(text)}."
