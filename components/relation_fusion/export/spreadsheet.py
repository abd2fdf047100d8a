"""CSV for spreadsheets: one fact per row, with its top-ranked sentence."""

import csv
import re
from typing import TextIO

from .selection import FLAT_COLUMNS, FactSelection

COLUMNS = ["head_id", "head_name", "head_type", "label", "tail_id", "tail_name", "tail_type", *FLAT_COLUMNS]
# A spreadsheet whose delimiter is a semicolon or tab starts a new cell at one, or at a line break, inside a field.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[ "\x00]*[-=+@－＝＋＠])|^(?=\s+[-=+@－＝＋＠]|[\t\r\n\x00])""")


def write_csv(selection: FactSelection, file: TextIO) -> None:
    file.write("\ufeff")  # Without a byte-order mark, Excel does not read the file as UTF-8.
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    for fact in selection.iter_facts():
        cells = (*fact.head, fact.label, *fact.tail, *fact.get_flat_values())
        writer.writerow(_FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell for cell in cells)
