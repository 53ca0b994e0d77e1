"""Reads a table with one sample in each row, as scripts and spreadsheets write it."""

import codecs
import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from emx.data.spec import Array
from emx.errors import InputError

LABEL_NAMES = ("labels", "label")
_LABEL_COLUMNS = (*LABEL_NAMES, "class", "target")
_INDEX_COLUMNS = ("", "index", "id", "unnamed: 0", "time", "timestamp")
_SEPARATORS = ("\t", ";", "|", ",", " ")
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MISSING = re.compile(r"#.*|n/?a|null|none|[-?]", re.IGNORECASE)
_TIDY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\ufeff": None, "\x1a": None})
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|sep=.$")  # #N/A and #DIV/0! are a spreadsheet's failed cells.

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    values: Array
    labels: Array | None
    warnings: list[str]


def _encoding(path: Path) -> str:
    with path.open("rb") as stream:
        start = stream.read(4096)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start.startswith(b"\x80") and start[1:2] <= b"\x05":
        raise InputError(f"{path}: is a pickle, which can run code and is never loaded. Save it with numpy.save.")
    if b"\0" in start:
        raise InputError(f"{path}: is not a .npz, .npy or CSV file, or is damaged.")
    return "utf-8"


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    # Only headings hold anything but ASCII, so a legacy code page does no harm.
    with path.open(encoding=_encoding(path), errors="replace") as stream:
        for number, line in enumerate(stream, 1):
            line = (line if line.isascii() and "\x1a" not in line else line.translate(_TIDY)).strip(" \n")
            if line.strip() and not _COMMENT.match(line):
                yield number, line


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _count_numbers(cells: list[str]) -> int:
    return sum(1 for cell in cells if _NUMBER.fullmatch(cell))


def _separator(path: Path) -> str:
    """The one that leaves the largest share of cells as numbers; failing that, the most numbers."""
    lines = [line for _, line in islice(_lines(path), 30)]

    def merit(separator: str) -> tuple[float, int]:
        if not any(separator in line for line in lines):
            return (0, 0)
        rows = [(_count_numbers(cells), len(cells)) for cells in (_split(line, separator) for line in lines)]
        return max(((numbers / length, numbers) for numbers, length in rows if numbers > 1), default=(0, 0))

    # A comma is also a decimal mark, so it separates only where nothing else does.
    for separator in _SEPARATORS[:3]:
        if merit(separator)[1]:
            return separator
    return max((",", " ", *_SEPARATORS[:3]), key=lambda each: (merit(each), sum(each in line for line in lines)))


def _is_numbering(cells: list[str], first: int) -> bool:
    return cells == [str(first + index) for index in range(len(cells))]


def _is_heading(cells: list[str], width: int) -> bool:
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    words = [cell for cell in cells if cell and not _NUMBER.fullmatch(cell)]
    if words and all(_MISSING.fullmatch(word) for word in words):
        return False
    if not numbers or (len(cells) < width and cells[0] in words):
        return True
    # pandas calls unnamed columns 0, 1, 2 and so on.
    return len(numbers) == width and (width > 2 or len(cells) > width > 1) and _is_numbering(numbers, 0)


class _Numbers:
    """Parses cells, and holds the file to one decimal mark."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._marks: dict[str, str] = {}
        self._comma_is_decimal = False

    def parse(self, line: int, cells: list[str], columns: list[int]) -> Array:
        texts = [cells[column] for column in columns]
        for column, text in zip(columns, texts, strict=True):
            if not _NUMBER.fullmatch(text):
                found = f"{text[:40]!r} is not a number" if text else "the value is missing"
                raise InputError(f"{self._path}, line {line}, column {column + 1}: {found}. Correct or remove the row.")
            if "," in text:
                self._marks.setdefault(",", f"{text!r} on line {line}")
                self._comma_is_decimal |= not _MAYBE_THOUSANDS.fullmatch(text)
            elif "." not in self._marks and "." in text:
                self._marks["."] = f"{text!r} on line {line}"
        return np.array([float(text.replace(",", ".")) for text in texts])

    def require_one_reading(self) -> None:
        if "," in self._marks and ("." in self._marks or not self._comma_is_decimal):
            raise InputError(
                f"{self._path}: the comma in {self._marks[',']} may mark decimals or thousands. "
                "Write the numbers with a decimal point and no thousands separator."
            )


def _columns(path: Path, heading: list[str], first: Row, width: int) -> tuple[list[int], int | None]:
    """Which columns hold the sample, and which the label."""
    line, cells = first
    names = [name.lower() for name in heading]
    if len(names) == len(cells) - 1 >= width:  # R writes no heading over its row names.
        names.insert(0, "")
    columns, label = list(range(len(cells))), None
    if len(names) == len(cells):
        label = next((names.index(name) for name in _LABEL_COLUMNS if name in names), None)
        columns = [column for column in columns if column != label]
        while len(columns) > width and names[columns[0]] in _INDEX_COLUMNS:
            columns.pop(0)
    if len(columns) != width:
        hint = " Remove the columns that the model does not take." if len(columns) > width else ""
        hint += " If one column is the class, head it 'label'." if len(columns) == width + 1 and label is None else ""
        raise InputError(f"{path}, line {line}: expected one sample of {width} values, found {len(columns)}.{hint}")
    return columns, label


def read_csv(path: Path, width: int) -> Table:
    try:
        return _read_table(path, width)
    except csv.Error as error:
        raise InputError(f"{path}: cannot be read as CSV ({error}).") from error


def _read_table(path: Path, width: int) -> Table:
    separator = _separator(path)
    rows = ((line, cells) for line, text in _lines(path) if (cells := _split(text, separator)))
    heading: list[str] = []
    warnings = []
    for first in rows:
        if not _is_heading(first[1], width) or (_count_numbers(heading) >= width and _count_numbers(first[1])):
            break
        if len(first[1]) >= len(heading):
            heading = first[1]
        if _count_numbers(first[1]) == len(first[1]):
            warnings.append(f"{path}: line {first[0]} counts 0, 1, 2 and so on, so it was taken as the header.")
    else:
        raise InputError(f"{path}: has no row of numbers. Give a .npz or .npy file, or CSV with one sample per row.")

    columns, label = _columns(path, heading, first, width)
    numbers = _Numbers(path)
    samples, labels = [], []
    for line, cells in chain([first], rows):
        if cells == heading and _count_numbers(cells) < len(cells):  # Files were joined.
            continue
        if len(cells) != len(first[1]):
            raise InputError(
                f"{path}, line {line}: has {len(cells)} values, and line {first[0]} has {len(first[1])}. "
                "Each row must be one whole sample."
            )
        samples.append(numbers.parse(line, cells, columns))
        if label is not None:
            labels.append(cells[label])
    numbers.require_one_reading()
    if _count_numbers(labels) < len(labels):
        warnings.append(f"{path}: the labels are not all class numbers, so they were ignored.")
        labels = []
    classes = np.array([float(text.replace(",", ".")) for text in labels]) if labels else None
    return Table(np.stack(samples), classes, warnings)
