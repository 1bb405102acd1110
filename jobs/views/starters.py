"""What the submit page opens on, and what it suggests: only what this organisation really has."""

from contextlib import suppress

from django.http import Http404
from django.shortcuts import get_object_or_404

from gpuplatform.accounts.access import cost_owners_of
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import User
from gpuplatform.core.ids import is_id
from gpuplatform.core.money import plain
from gpuplatform.core.problems import Refusal
from gpuplatform.formats import yamlfiles
from jobs.catalog.models import Machine
from jobs.catalog.sites import load_sites, provider_names
from jobs.models import Job
from jobs.spec import form
from jobs.spec.edit import set_field
from jobs.spec.model import COST_OWNER_LABEL
from jobs.spec.schema import CHEAPEST
from jobs.spec_templates.builtin import Builtin, builtin_templates
from jobs.spec_templates.models import Template

JOB = """\
# Change it here or in the form, or paste a SkyPilot task file.
name: hello-gpu
labels:
  showback_cost_owner_ref:
resources:
envs:
  STEPS: "5"
run: |
  echo "Hello from $(hostname)"
  for step in $(seq "$STEPS"); do
    echo "step $step of $STEPS"
    sleep 1
  done
"""
DEV = """\
# A machine to work on. It ends with its lifetime, or when you stop it.
name: my-dev-box
labels:
  showback_cost_owner_ref:
  dev: "true"
resources:
setup: echo "Install your tools here"
"""
_TEMPLATES_SHOWN = 5
_CHEAP_CLOUD_GPUS = ("T4:1", "L4:1", "A10:1")


def suggestions(user: User) -> dict[str, list[str]]:
    """By the key that they are values of. The first accelerator is the one for an example."""
    sites = load_sites(provider_names())
    own = [f"{gpu.name}:{count}" for site in sites.values() for gpu in site.gpus.values() for count in (1, 8)]
    machines = Machine.objects.filter(cloud__in=sites, by_name_only=False, gpus__gt=0)
    sizes = machines.values_list("accelerator", "gpus").order_by("accelerator", "gpus").distinct()
    rented = [f"{name}:{plain(count)}" for name, count in sizes]
    cheap = [gpu for gpu in _CHEAP_CLOUD_GPUS if gpu in rented]
    accelerators = list(dict.fromkeys(own + cheap + rented))
    return {
        COST_OWNER_LABEL: [owner.name for owner in cost_owners_of(user)],
        "cloud": [CHEAPEST, *sites],
        "infra": list(sites),
        "accelerators": accelerators,
        "gpus": accelerators,
    }


def starter(user: User, offered: dict[str, list[str]], dev: bool) -> str:
    owner = _likely_cost_owner(user, offered[COST_OWNER_LABEL])
    text = set_field(DEV if dev else JOB, ["labels", COST_OWNER_LABEL], owner)
    one_gpu = next((gpu for gpu in offered["accelerators"] if gpu.endswith(":1")), None)
    return set_field(text, ["resources", "accelerators" if one_gpu else "cpus"], one_gpu or "1+")


def offered_templates(user: User) -> list[Template | Builtin]:
    """Their own teams' latest, and then the built-in ones."""
    saved = Template.objects.visible_to(user).filter(team__memberships__user=user).defer("spec")
    return [*saved.order_by("-updated_at")[:_TEMPLATES_SHOWN], *builtin_templates().values()]


def chosen_template(request: PageRequest) -> Template | Builtin | None:
    key = request.GET.get("template")
    if key is None or key in builtin_templates():
        return builtin_templates().get(key or "")
    if not is_id(key):
        raise Http404
    return get_object_or_404(Template.objects.visible_to(request.user), pk=int(key))


def from_template(template: Template | Builtin, user: User) -> str:
    """Its spec, with a cost owner where it names none. One that it names is never changed unasked."""
    owners = cost_owners_of(user)
    if isinstance(template, Template):
        owners = owners.filter(team=template.team_id)
    with suppress(Refusal):  # The page then asks for one.
        if not form.form_values(yamlfiles.load(template.spec).root)[form.COST_OWNER]:
            owner = _likely_cost_owner(user, [owner.name for owner in owners])
            return form.apply_change(template.spec, form.Change(form.COST_OWNER.split("."), owner))
    return template.spec


def _likely_cost_owner(user: User, owners: list[str]) -> str:
    """Their only one, or their latest job's. A guess would bill the wrong one, so otherwise they choose."""
    if len(owners) == 1:
        return owners[0]
    jobs = Job.objects.filter(user=user).order_by("-created_at")
    latest = jobs.values_list("cost_owner__name", flat=True).first()
    return latest if latest in owners else ""
