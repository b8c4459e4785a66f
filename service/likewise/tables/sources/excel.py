"""Excel workbooks."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, BinaryIO
from xml.etree import ElementTree

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from likewise.columns.duration import write_duration
from likewise.columns.number import Number
from likewise.columns.spelling import fold, text_of
from likewise.errors import TableError, quote, suggest
from likewise.tables.header import column_names, find_header, rows_to_frame
from likewise.tables.sources.base import Source

_STYLED_CELL = re.compile(rb'<(?:\w+:)?c (?=[^>]*\br="([A-Z]+)(\d+)")(?=[^>]*\bs="(\d+)")')


class Percentage(float):
    """A number that its cell displays as a percentage."""


class ExcelSource(Source):
    typed, magic, suffixes = False, (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), (".xlsx",)

    def read(self) -> Iterator[pl.DataFrame]:
        with self.open() as file:
            try:
                sheet = _sheet(CalamineWorkbook.from_filelike(file), self.options.sheet)
            except CalamineError as error:
                raise TableError(f"Cannot read this file as an Excel workbook: {error}.") from None
            cells: list[list[Any]] = sheet.to_python()
            xlsx = zipfile.is_zipfile(file) and "xl/workbook.xml" in zipfile.ZipFile(file).namelist()
            _mark_percentages(cells, sheet, file)
        skipped, self.progress = self.options.skip_rows, 1.0
        header = skipped + find_header([[_text(cell, ".") for cell in row] for row in cells[skipped:][:60]])
        names = column_names([_text(cell, ".") for cell in cells[header]])
        _fill_merged(cells, sheet, below=header)
        cells = cells[header + 1 :]
        in_percent = {fold(c.name) for c in self.model_columns if isinstance(c, Number) and c.unit == "%"}
        for name, column_cells in zip(names, zip(*cells, strict=True), strict=False):
            if not xlsx and fold(name) in in_percent and float in map(type, column_cells):
                raise TableError(
                    f"{quote(name)} holds percentages, and this workbook does not tell 12% from 0.12. "
                    "Save it as .xlsx or CSV."
                )
            if Percentage in map(type, column_cells):
                self.percentages.add(name)
        typed_in = rows_to_frame([[c if isinstance(c, str) else "" for c in row] for row in cells], names)
        self.decimal = self.options.decimal or self.decimal_mark(typed_in, "\t") or "."
        yield rows_to_frame([[_text(cell, self.decimal) for cell in row] for row in cells], names)


def _sheet(book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    """The named sheet, or the only visible one that holds a table."""
    if name and name not in book.sheet_names:
        raise TableError(f"The workbook has no sheet {quote(name)}.{suggest(name, book.sheet_names)}")
    visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    sheets = [_loaded(book, each) for each in ([name] if name else visible)]
    tables = [each for each in sheets if each.height > 1 and each.width > 1]
    if len(tables) > 1 or not sheets:
        listed = ", ".join(map(quote, [each.name for each in tables] or book.sheet_names))
        raise TableError(f"The workbook has the sheets {listed}. Choose a --sheet.")
    return (tables or sheets)[0]


def _loaded(book: CalamineWorkbook, name: str) -> CalamineSheet:
    with suppress(MergedCellsNotSupported):  # by OpenDocument files
        return book.get_sheet_by_name(name, load_merged_cells=True)
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _fill_merged(cells: list[list[Any]], sheet: CalamineSheet, below: int) -> None:
    """A cell that is merged down over several rows stands in each of them."""
    top, left = sheet.start or (0, 0)
    with suppress(MergedCellsNotSupported):
        for (first, column), (last, _) in sheet.merged_cell_ranges:
            if below < first - top < len(cells) and 0 <= column - left < len(cells[0]):
                for row in cells[first - top + 1 : last - top + 1]:
                    row[column - left] = cells[first - top][column - left]


def _mark_percentages(cells: list[list[Any]], sheet: CalamineSheet, file: BinaryIO) -> None:
    top, left = sheet.start or (0, 0)
    for row, column in _percent_cells(file, sheet.name):
        row, column = row - top, column - left
        if 0 <= row < len(cells) and 0 <= column < len(cells[0]) and type(cells[row][column]) in (int, float):
            cells[row][column] = Percentage(cells[row][column])


def _percent_cells(file: BinaryIO, sheet: str) -> Iterator[tuple[int, int]]:
    """The row and column of each .xlsx cell with a percent format, which calamine does not tell."""
    with suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError), zipfile.ZipFile(file) as book:

        def elements(part: str, path: str) -> list[dict[str, str]]:
            found = ElementTree.fromstring(book.read(f"xl/{part}")).iterfind(path)
            return [{key.rpartition("}")[2]: value for key, value in each.items()} for each in found]

        formats = {"9", "10"} | {  # a quoted or escaped sign is only text
            each["numFmtId"]
            for each in elements("styles.xml", "{*}numFmts/*")
            if "%" in re.sub(r'"[^"]*"|[\\_*].', "", each["formatCode"])
        }
        styles = elements("styles.xml", "{*}cellXfs/*")
        wanted = {b"%d" % at for at, style in enumerate(styles) if style.get("numFmtId") in formats}
        if not wanted:
            return
        key = {each["name"]: each["id"] for each in elements("workbook.xml", "{*}sheets/*")}[sheet]
        target = {each["Id"]: each["Target"] for each in elements("_rels/workbook.xml.rels", "*")}[key]
        for match in _STYLED_CELL.finditer(book.read(posixpath.join("/xl", target)[1:])):
            if match[3] in wanted:
                column = sum((letter - 64) * 26**at for at, letter in enumerate(match[1][::-1]))
                yield int(match[2]) - 1, column - 1


def _text(cell: object, decimal: str) -> str:
    """Real numbers take the decimal mark of those that were typed as text, so one rule reads both."""
    if type(cell) is str:
        return cell
    if isinstance(cell, float):
        percent = type(cell) is Percentage
        return (f"{Decimal(repr(cell)).scaleb(2):f}%" if percent else text_of(cell)).replace(".", decimal)
    if isinstance(cell, timedelta):
        return write_duration(cell.total_seconds() / 60)
    return cell.isoformat() if isinstance(cell, date) else text_of(cell)
