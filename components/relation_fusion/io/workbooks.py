"""The sheets of an Excel workbook, as rows of strings."""

import io
from collections.abc import Iterator

from ..schema.errors import InputError
from .compression import open_zip
from .files import InputFile


def read_sheets(file: InputFile) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield the name and the rows of each sheet. Every row of a merged range has its value. A hidden sheet has none."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    content = file.read_bytes()
    open_zip(io.BytesIO(content), file.path.stat().st_size, file.name).close()
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for metadata in workbook.sheets_metadata:
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
            values = sheet.to_python(skip_empty_area=False) if metadata.visible == SheetVisibleEnum.Visible else []
            rows = [list(map(_format_cell, row)) for row in values]
            for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1]:
                    row[column : column + 1] = rows[top][column : column + 1]
            yield metadata.name, rows
    except CalamineError as error:
        raise InputError(f"{file.name}: cannot be read as a workbook ({error}). Save it again as .xlsx.") from None


def _format_cell(value: object) -> str:
    # Excel stores every number as a float.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
