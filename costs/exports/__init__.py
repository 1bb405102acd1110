"""The CSV exports, as streams of bytes."""

from codecs import BOM_UTF8
from collections.abc import Generator, Iterator, Sequence

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from costs.exports import focus, layouts
from costs.reports.forms import ExportForm
from costs.reports.selection import Selection
from gpuplatform.accounts.models import User
from jobs.models import Job

LAYOUTS = {
    "records": layouts.records,
    "daily": layouts.daily,
    "statement": layouts.statement,
    "focus": focus.focus,
}


def export(selection: Selection, layout: str = "", group_by: Sequence[str] = ()) -> Generator[bytes]:
    if layout == "summary":
        return _with_mark(layouts.summary(selection, group_by or ["team"]))
    return _with_mark(LAYOUTS[layout or "records"](selection))


def _with_mark(chunks: Iterator[bytes]) -> Generator[bytes]:
    """Without the mark, Excel reads UTF-8 as the local code page. A query that fails writes not even that."""
    yield BOM_UTF8 + next(chunks)
    yield from chunks


def download(form: ExportForm, viewer: User) -> StreamingHttpResponse:
    """Raises Refusal."""
    selection = form.selection(viewer)
    layout = form.cleaned_data["layout"] or "records"
    parts = ("costs", layout, slugify(selection.team), selection.start, selection.end)
    name = "_".join(str(part) for part in parts if part)
    return _attachment(export(selection, layout, form.cleaned_data["group_by"]), name)


def download_jobs(jobs: QuerySet[Job], name: str) -> StreamingHttpResponse:
    return _attachment(_with_mark(layouts.whole_jobs(jobs)), name)


def _attachment(chunks: Iterator[bytes], name: str) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        chunks,
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, f"{name}.csv") or ""},
    )
