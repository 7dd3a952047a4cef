"""Turns the sheets of a workbook into delimited text, to be read as any other."""

import csv
import io
import re
import zipfile
from collections.abc import Mapping
from typing import IO
from xml.parsers import expat

import numpy as np
from python_calamine import CalamineSheet, CalamineWorkbook

from disen_dgl.data.options import Options, flag_with
from disen_dgl.data.tables.delimited import SHEET
from disen_dgl.data.tables.table import cell_text, listed, name_key
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, check_xml, check_zip, parsing
from disen_dgl.io.limits import check_unpacked

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_USUAL_NAMES = {
    "edges": ("edges", "edge", "edgelist", "links", "connections", "relationships", "ties"),
    "nodes": ("nodes", "node", "nodelist", "vertices", "elements", "attributes"),
}
_CELL_BYTES = 32  # calamine's, for each cell of a sheet's rectangle, filled or not
_REFERENCE = re.compile(r"([A-Za-z]*)([0-9]*)")


def read_sheets(source: Source) -> dict[str, Source]:
    """Return the sheets that are not empty, by name. A line's number is its row's."""
    with parsing(source.name):
        if source.suffix != ".xls":  # whose format has few rows and columns
            _check_size(source)
        book = CalamineWorkbook.from_filelike(source.stream())
        sheets = {}
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name)
            text = io.StringIO()
            check_unpacked(source.name, sheet.height * sheet.width * _CELL_BYTES, len(source.data))
            text.write("\n" * (sheet.start or (0,))[0])
            writer = csv.writer(text, delimiter="\t", lineterminator="\n")
            writer.writerows(_rows(sheet, source))
            if text.getvalue().strip('\t\n"'):
                sheets[name] = Source(
                    f"sheet {name!r} of {source.name}", SHEET, text.getvalue().encode()
                )
    if not sheets:
        raise InputError(f"{source.name} is empty: its sheets have no cells.")
    return sheets


def _rows(sheet: CalamineSheet, source: Source) -> list[list[str]]:
    """Return a sheet's cells as text. One that is merged down a column counts in each row."""
    rows = [["\n".join(cell_text(cell).splitlines()) for cell in row] for row in sheet.to_python()]
    filled, repeated = [any(row) for row in rows], 0
    merges = None if source.suffix == ".ods" else sheet.merged_cell_ranges
    for corners in merges or ():
        (top, left), (bottom, right) = np.subtract(corners, sheet.start or 0).tolist()
        if left == right and 0 <= top < len(rows) and 0 <= left < len(rows[top]):
            below = range(top + 1, min(bottom + 1, len(rows)))
            repeated += len(below) * (len(rows[top][left]) + _CELL_BYTES)
            check_unpacked(source.name, repeated, len(source.data))
            for row in filter(filled.__getitem__, below):  # a tall header stays one row
                rows[row][left] = rows[top][left]
    return rows


def find_sheet(
    sheets: Mapping[str, Source], part: str, options: Options, origin: str
) -> str | None:
    """Return the sheet that ``--key`` names for the edges or the nodes, or a usual one."""
    asked = options.keys_among(sheets, origin, _USUAL_NAMES, part)
    return asked.get(part) or next((n for n in sheets if name_key(n) in _USUAL_NAMES[part]), None)


def choose_sheet(sheets: Mapping[str, Source], part: str, options: Options, origin: str) -> str:
    """Return the sheet that ``find_sheet`` finds, or the only one, or else ask."""
    found = find_sheet(sheets, part, options, origin)
    if found is None and len(sheets) > 1:
        example = flag_with("key", f"{part}={next(iter(sheets))}")
        raise InputError(
            f"{origin} has the sheets {listed(sheets)}. Name that of the {part}, as in {example}."
        )
    return found or next(iter(sheets))


def _check_size(source: Source) -> None:
    """Refuse a workbook whose few cells lie far apart, or repeat a long text, beyond the limit."""
    check_zip(source.name, source.data)
    with zipfile.ZipFile(source.stream()) as archive:
        parts = [
            _Extent(archive.open(name), source.name)
            for name in archive.namelist()
            if _is_xml(archive, name)
        ]
    lengths = [length for part in parts for length in part.text_lengths]
    shared = sum(lengths[n] for part in parts for n in part.texts_used if n < len(lengths))
    cells = sum(part.rows * part.columns for part in parts)
    check_unpacked(source.name, cells * _CELL_BYTES + shared, len(source.data))


def _is_xml(archive: zipfile.ZipFile, name: str) -> bool:
    return archive.open(name).read(100).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


class _Extent:
    """Scans a part of a workbook for how far its cells reach, and for the texts that they share."""

    def __init__(self, stream: IO[bytes], origin: str) -> None:
        self.rows = self.columns = self._row = self._column = 0
        self.text_lengths: list[int] = []
        self.texts_used: list[int] = []
        self._shared = False
        data = stream.read()
        parser = expat.ParserCreate()
        check_xml(origin, data)
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
        if b"sheetData" in data or b"table-row" in data or b"sst" in data[:1000]:
            parser.Parse(data, True)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "si":
            self.text_lengths.append(0)
        elif tag.startswith("table") or tag == "covered-table-cell":  # OpenDocument's
            named = {name.rpartition(":")[2]: value for name, value in attributes.items()}
            if tag == "table-row":
                self._row, self._column = self._row + int(named.get("number-rows-repeated", 1)), 0
            elif tag.endswith("cell"):
                self._column += int(named.get("number-columns-repeated", 1))
            elif tag == "table":
                self._row = 0
            if named.keys() & {"value-type", "value", "string-value", "formula"}:
                self.rows, self.columns = max(self.rows, self._row), max(self.columns, self._column)
        elif tag in ("row", "c") and (place := _REFERENCE.match(attributes.get("r", ""))):
            column = sum((ord(c) - 64) * 26**n for n, c in enumerate(place[1].upper()[::-1][:9]))
            self._row = int(place[2] or self._row + (tag == "row"))
            self._column = column or (self._column + 1 if tag == "c" else 0)
            self._shared = attributes.get("t") == "s"
            if tag == "c":
                self.rows, self.columns = max(self.rows, self._row), max(self.columns, self._column)

    def _text(self, text: str) -> None:
        if self.text_lengths:
            self.text_lengths[-1] += len(text)
        elif self._shared and text.strip().isdecimal():
            self.texts_used.append(int(text))
