"""The CSV exports, as streams of bytes."""

from codecs import BOM_UTF8
from collections.abc import Generator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from costs.exports import focus, layouts
from costs.reports.forms import ExportForm
from costs.reports.selection import Selection
from gpuplatform.accounts.models import User

LAYOUTS = {
    "records": layouts.records,
    "daily": layouts.daily,
    "statement": layouts.statement,
    "focus": focus.focus,
}


def export(selection: Selection, layout: str = "", group_by: str = "") -> Generator[bytes]:
    if layout == "summary":
        chunks = layouts.summary(selection, group_by or "team")
    else:
        chunks = LAYOUTS[layout or "records"](selection)
    # Without the mark, Excel reads UTF-8 as the local code page. A query that fails writes not even that.
    yield BOM_UTF8 + next(chunks)
    yield from chunks


def download(form: ExportForm, viewer: User) -> StreamingHttpResponse:
    """Raises Refusal."""
    selection = form.selection(viewer)
    layout = form.cleaned_data["layout"] or "records"
    parts = ("costs", layout, slugify(selection.team), selection.start, selection.end)
    name = "_".join(str(part) for part in parts if part)
    return StreamingHttpResponse(
        export(selection, layout, form.cleaned_data["group_by"]),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, f"{name}.csv") or ""},
    )
