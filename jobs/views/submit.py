"""The submit page."""

import hashlib
import secrets
from collections.abc import Iterator
from itertools import chain
from typing import Any

from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.core.ids import is_id
from gpuplatform.core.problems import Refusal
from gpuplatform.formats import textfiles
from jobs import access
from jobs.access import visible_job
from jobs.models import Job
from jobs.secrets.resolving import usable_names
from jobs.spec import form, schema, uploads
from jobs.spec.model import COST_OWNER_LABEL
from jobs.spec_templates import sharing
from jobs.spec_templates.models import teams_of
from jobs.sweeps.actions import submit_any
from jobs.views import starters
from jobs.views.review import STALE_PAGE, page_state, posted_paths


@never_cache  # the page may hold the submitter's secrets
@require_http_methods(["GET", "HEAD", "POST"])
def new(request: PageRequest) -> HttpResponse:
    earlier = _earlier_job(request)
    own = earlier if earlier and access.may_run_again(request.user, earlier) else None
    share = sharing.shared_with(request.user, earlier) if earlier else None
    with_files = earlier if own or (share and share.files) else None
    if request.method == "POST":
        return _submit(request, with_files)
    template = None if earlier else starters.chosen_template(request)
    offered = starters.suggestions(request.user)
    if not offered[COST_OWNER_LABEL]:
        context = {
            "teams": request.user.memberships.select_related("team"),
            "is_admin": is_admin(request.user),
            "leads": request.user.memberships.filter(is_lead=True).exists(),
        }
        return render(request, "jobs/no_cost_owner.html", context)
    if own and own.sweep and request.GET.get("sweep") == "1":
        text = own.sweep.spec_text
    elif earlier:
        text = own.spec_text if own else sharing.spec_for(request.user, earlier)
    elif template:
        text = starters.from_template(template, request.user)
    else:
        text = starters.starter(request.user, offered, dev=request.GET.get("dev") == "1")
    kept = list(with_files.uploads.order_by("path").values_list("path", flat=True)) if with_files else []
    state = page_state(text, request.user, kept)
    origin = {
        "earlier": earlier,
        "is_own": own is not None,
        "is_shared": share and (share.variables or share.files),
        "template": template,
        "templates": starters.offered_templates(request.user),
        "may_save": teams_of(request.user).exists(),
    }
    return _page(request, state, offered, kept, origin)


def _earlier_job(request: PageRequest) -> Job | None:
    job_id = request.GET.get("from")
    if job_id is None:
        return None
    if not is_id(job_id):
        raise Http404
    job = visible_job(request, int(job_id))
    require(access.may_read_spec(request.user, job), "A spec is for the team that ran the job.")
    if not job.spec_text:
        raise Http404("This job was not submitted here, so it has no spec to edit.")
    return job


def _page(
    request: PageRequest,
    state: dict[str, Any],
    offered: dict[str, list[str]],
    kept: list[str],
    more: dict[str, Any],
) -> HttpResponse:
    data = {
        "state": state,
        "kept": kept,
        "schema": form.completions(schema.SPEC, offered),
        "limits": {"bytes": uploads.MAX_BYTES, "files": uploads.MAX_FILES, "text": uploads.LIMITS},
    }
    team_ids = request.user.memberships.values_list("team", flat=True)
    context = {
        "data": data,
        "state": state,
        "offered": offered,
        "stored_secrets": usable_names(request.user.pk, team_ids),
        "key": secrets.token_urlsafe(16),
    }
    return render(request, "jobs/new.html", context | more)


def _submit(request: PageRequest, with_files: Job | None) -> HttpResponse:
    """The page's script asks for JSON and stays put, so that a refusal loses no attached file either."""
    text = textfiles.normalise(request.POST.get("spec", ""))
    wants_json = request.headers.get("Accept") == "application/json"
    try:
        files = uploads.check_uploads(chain(_kept_files(request, with_files), _posted_files(request)))
        job = submit_any(text, request.user, files, _idempotency_key(request, text, files))
    except Refusal as refusal:
        state = page_state(text, request.user, (), refusal.problems)
        if wants_json:
            return JsonResponse(state, status=refusal.status)
        response = _page(request, state, starters.suggestions(request.user), [], {})
        response.status_code = refusal.status
        return response
    return JsonResponse({"url": job.get_absolute_url()}, status=201) if wants_json else redirect(job)


def _idempotency_key(request: PageRequest, text: str, files: dict[str, bytes]) -> str:
    """One page and one content make one job. A spec that was changed after a lost reply is a new job."""
    key = request.POST.get("key")
    content = (key, text, [(path, hashlib.sha256(data).digest()) for path, data in sorted(files.items())])
    return hashlib.sha256(repr(content).encode()).hexdigest() if key else ""


def _posted_files(request: PageRequest) -> Iterator[tuple[str, bytes]]:
    files = request.FILES.getlist("files")
    uploads.check_size(sum(file.size or 0 for file in files), len(files))
    # An uploaded file's name has lost its folders, so the page sends the paths beside them.
    paths = posted_paths(request, "paths") or [file.name or "" for file in files]
    if len(paths) != len(files):
        raise Refusal(STALE_PAGE)
    return ((path, file.read()) for path, file in zip(paths, files, strict=True))


def _kept_files(request: PageRequest, job: Job | None) -> Iterator[tuple[str, bytes]]:
    for upload in job.uploads.filter(path__in=posted_paths(request, "kept")) if job else ():
        yield upload.path, bytes(upload.content)
