from io import BytesIO

from xlsxwriter import Workbook


def workbook_of(*, hidden=(), from_1904=False, **sheets):
    """Each sheet is a list of rows. A pair is a formula and its stored result."""
    file = BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm", "date_1904": from_1904}
    with Workbook(file, options) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            if name in hidden:
                sheet.hide()
            for y, row in enumerate(rows):
                for x, cell in enumerate(row):
                    if isinstance(cell, tuple):
                        sheet.write_formula(y, x, cell[0], None, cell[1])
                    else:
                        sheet.write(y, x, cell)
    return file.getvalue()
