"""Excel workbooks."""

from datetime import date
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from likewise.columns.spelling import text_of
from likewise.errors import TableError, quote, suggest


def sheet_cells(file: BinaryIO, sheet: str | None) -> list[list[Any]]:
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
            raise TableError(
                f"The workbook has the sheets {', '.join(map(quote, tables))}. Choose a --sheet."
            )
        return sheets[(tables or names)[0]].to_python() if sheets else []
    except CalamineError as error:
        raise TableError(f"Cannot read this file as an Excel workbook: {error}.") from None


def cell_text(cell: object, decimal: str) -> str:
    """Real numbers take the decimal mark of those that were typed as text, so one rule reads both."""
    if isinstance(cell, date):
        return cell.isoformat()
    return text_of(cell).replace(".", decimal) if isinstance(cell, float) else text_of(cell)
