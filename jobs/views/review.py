"""What the submit page shows about a spec while it is typed."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.http import JsonResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST
from rest_framework import serializers

from gpuplatform.accounts.access import cost_owners_of
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Organisation, User
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import textfiles, yamlfiles, yamlnodes
from jobs.backends import SKYPILOT, backend_name
from jobs.catalog.placement import Offer
from jobs.moving.models import PlacementRule
from jobs.policy.base import Plan, Submission, Verdict
from jobs.policy.builtin.cost_owner import CostOwnerPolicy
from jobs.policy.task import usable_options
from jobs.spec import form, uploads
from jobs.spec.model import COST_OWNER_LABEL, Spec
from jobs.spec.secrets import has_secret_name, looks_secret
from jobs.submit import Preview
from jobs.sweeps.review import SweepPreview, preview_any

STALE_PAGE = Problem("invalid", "The page sent something that the server cannot read. Reload it.")
MAX_CHANGES = 20


class ChangeSerializer(serializers.Serializer[Any]):
    path = serializers.ListField(
        child=serializers.CharField(trim_whitespace=False), min_length=1, max_length=5
    )
    value = serializers.CharField(allow_blank=True, allow_null=True, default=None, trim_whitespace=False)
    rename = serializers.CharField(allow_null=True, default=None)


def posted_list(
    request: PageRequest, name: str, item: "serializers.Field[Any, Any, Any, Any]", most: int
) -> list[Any]:
    try:
        items = json.loads(request.POST.get(name) or "[]")
        return list(serializers.ListField(child=item, max_length=most).run_validation(items))
    except (ValueError, RecursionError, serializers.ValidationError):
        raise Refusal(STALE_PAGE) from None


def posted_paths(request: PageRequest, name: str) -> list[str]:
    return posted_list(request, name, serializers.CharField(trim_whitespace=False), uploads.MAX_FILES)


@require_POST
def review(request: PageRequest) -> JsonResponse:
    """Applies the form's changes to the text, and says what submitting that would do."""
    text = textfiles.normalise(request.POST.get("spec", ""))
    notice = ""
    try:
        if file := request.FILES.get("spec_file"):
            if (file.size or 0) > 4 * yamlfiles.MAX_BYTES:
                raise yamlfiles.too_large()
            text = textfiles.decode(file.read())
        for change in posted_list(request, "changes", ChangeSerializer(), MAX_CHANGES):
            text = form.apply_change(text, form.Change(**change))
    except Refusal as refusal:
        notice = f"Not changed. {refusal}"
    try:
        paths = uploads.check_paths(posted_paths(request, "paths"))
    except Refusal as refusal:
        return JsonResponse(page_state(text, request.user, (), refusal.problems) | {"notice": notice})
    return JsonResponse(page_state(text, request.user, paths) | {"notice": notice})


def page_state(
    text: str, user: User, paths: Collection[str], refusals: Sequence[Problem] = ()
) -> dict[str, Any]:
    """Everything that the page draws. `refusals` stand in place of the preview."""
    previewed = Preview(None, list(refusals), None) if refusals else preview_any(text, user, paths)
    policies, problems = previewed.result, previewed.problems
    try:
        root = yamlfiles.load(text).root
        readable = root is None or isinstance(root, yamlnodes.Mapping)
    except Refusal:
        root, readable = None, False
    if root and readable and not refusals and policies is None:
        problems = sorted(problems + _cost_owner_problems(root, user), key=lambda problem: problem.line or 0)
    owners = [owner.name for owner in cost_owners_of(user)] if problems else []
    plan = policies.plan if policies else None
    choices = []
    if not refusals and owners and _only_awaits_a_cost_owner(problems, root):
        choices, problems, policies = form.fixes_for(problems[0], root, owners), [], None
    context = {
        "owner_choices": choices,
        "problems": [(problem, form.fixes_for(problem, root, owners)) for problem in problems],
        "policies": policies,
        "sweep": previewed.price if isinstance(previewed, SweepPreview) else None,
        **(_masking(previewed.spec) if previewed.spec else {}),
        **(_offers(plan) if plan and plan.options else {}),
    }
    return {
        "text": text,
        "values": form.form_values(root) if readable else None,
        "problems": [asdict(problem) for problem in problems],
        "is_dev": bool(previewed.spec and previewed.spec.is_dev),
        "review": render_to_string("jobs/review.html#review", context),
        "summary": render_to_string("jobs/review.html#summary", context),
    }


def _only_awaits_a_cost_owner(problems: list[Problem], root: yamlnodes.Node | None) -> bool:
    """The page opens with that label blank for someone who has several. That is a question, not a mistake."""
    is_blank = [problem.code for problem in problems] == ["cost_owner_missing"]
    return is_blank and form.node_of(root, form.COST_OWNER) is not None


def _offers(plan: Plan) -> dict[str, Any]:
    best, tried = plan.options[0].offer, usable_options(plan)
    needs_skypilot = backend_name(best.placement) == SKYPILOT
    is_unconnected = needs_skypilot and not settings.SKYPILOT_API_SERVER_ENDPOINT
    return {
        "best": best,
        "offers": [(option.offer, option in tried) for option in plan.options],
        "spot_note": _spot_note(best),
        "moves_on": needs_skypilot and bool(PlacementRule.current().patience),
        "is_sample_site": is_unconnected and Organisation.current().is_sample,
    }


def _masking(spec: Spec) -> dict[str, list[str]]:
    """The variables that will be masked, and those that their names might be trusted to get masked."""
    found = [name for name, value in spec.envs.items() if looks_secret(name, value)]
    spared = [name for name, value in spec.envs.items() if value and has_secret_name(name)]
    return {"masked": [*spec.secrets, *found], "not_masked": [name for name in spared if name not in found]}


def _cost_owner_problems(root: yamlnodes.Node, user: User) -> list[Problem]:
    """Policies wait for a sound spec, but a pasted file lacks its owner too: say so with the rest."""
    node = form.node_of(root, form.COST_OWNER)
    labels = {COST_OWNER_LABEL: node.text.strip()} if isinstance(node, yamlnodes.Scalar) else {}
    outcome = CostOwnerPolicy().apply(Plan(Spec("", "", labels=labels)), Submission(user))
    if outcome.verdict is not Verdict.REFUSED:
        return []
    return [Problem(outcome.code or "", outcome.message, form.COST_OWNER, (node or root).line)]


def _spot_note(offer: Offer) -> str:
    price, on_demand = offer.usd_per_hour, offer.on_demand_usd_per_hour
    if not offer.placement.spot or price is None or on_demand is None or on_demand <= price:
        return ""
    return f"Spot saves {dollars(on_demand - price)} an hour ({1 - price / on_demand:.0%})"
