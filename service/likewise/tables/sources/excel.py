"""Excel workbooks."""

from collections.abc import Iterator
from datetime import date
from typing import Any, BinaryIO

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from likewise.columns.spelling import text_of
from likewise.errors import TableError, quote, suggest
from likewise.tables.decimal_mark import decimal_mark
from likewise.tables.header import column_names, find_header, rows_to_frame
from likewise.tables.sources.base import Source


class ExcelSource(Source):
    typed, magic, suffixes = False, (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), (".xlsx",)

    def read(self) -> Iterator[pl.DataFrame]:
        with self.open() as file:
            cells, self.progress = _sheet_cells(file, self.options.sheet)[self.options.skip_rows :], 1.0
        position = find_header([[_cell_text(cell, ".") for cell in row] for row in cells[:60]])
        names, cells = (
            column_names([_cell_text(cell, ".") for cell in cells[position]]),
            cells[position + 1 :],
        )
        typed_in = rows_to_frame([[c if isinstance(c, str) else "" for c in row] for row in cells], names)
        self.decimal = self.options.decimal or decimal_mark(self.maybe_numbers(typed_in), "\t") or "."
        yield rows_to_frame([[_cell_text(cell, self.decimal) for cell in row] for row in cells], names)


def _sheet_cells(file: BinaryIO, sheet: str | None) -> list[list[Any]]:
    """The rows of the named sheet, or of the only visible one that holds a table."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        if sheet and sheet not in book.sheet_names:
            raise TableError(f"The workbook has no sheet {quote(sheet)}.{suggest(sheet, book.sheet_names)}")
        visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        names = [sheet] if sheet else visible
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        tables = [name for name, each in sheets.items() if each.height > 1 and each.width > 1]
        if len(tables) > 1:
            listed = ", ".join(map(quote, tables))
            raise TableError(f"The workbook has the sheets {listed}. Choose a --sheet.")
        return sheets[(tables or names)[0]].to_python() if sheets else []
    except CalamineError as error:
        raise TableError(f"Cannot read this file as an Excel workbook: {error}.") from None


def _cell_text(cell: object, decimal: str) -> str:
    """Real numbers take the decimal mark of those that were typed as text, so one rule reads both."""
    if isinstance(cell, date):
        return cell.isoformat()
    return text_of(cell).replace(".", decimal) if isinstance(cell, float) else text_of(cell)
