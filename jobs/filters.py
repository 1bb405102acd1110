"""The job list's filters, for the page and the API alike."""

import re

import django_filters
from django.db.models import Q

from gpuplatform.core.ids import is_id
from jobs.models import Job, JobQuerySet, Kind, Task
from jobs.states import State

_LIVE, _STUCK = "live", "stuck"
_STATES = [(_LIVE, "Not ended"), (_STUCK, "Stuck"), *State.choices]
_SEARCH_HELP = "Words of a job's name, tasks, user or cost owner, or its id or GPUs, as H100 or H100:8."
_GPU_REQUEST = re.compile(r"(?P<type>.+):(?P<count>[0-9]{1,6}(\.[0-9]{1,4})?)")


def _has_task(condition: Q) -> Q:
    return Q(pk__in=Task.objects.filter(condition).values("job"))


class JobFilter(django_filters.FilterSet):  # type: ignore[misc]
    q = django_filters.CharFilter(method="search", label="Search", max_length=200, help_text=_SEARCH_HELP)
    state = django_filters.ChoiceFilter(method="in_state", label="State", choices=_STATES, empty_label="Any")
    kind = django_filters.ChoiceFilter(label="Kind", choices=Kind.choices, empty_label="Any")
    team = django_filters.CharFilter(method="of_team", label="Team")
    user = django_filters.CharFilter("username", label="User")

    class Meta:
        model = Job
        fields: list[str] = []

    def search(self, jobs: JobQuerySet, name: str, text: str) -> JobQuerySet:
        for word in text.split()[:10]:
            match = Q(name__icontains=word) | Q(username__icontains=word) | Q(accelerator__iexact=word)
            match |= Q(cost_owner__name__icontains=word)
            match |= _has_task(Q(name__icontains=word) | Q(cost_owner__name__icontains=word))
            if request := _GPU_REQUEST.fullmatch(word):
                match |= Q(accelerator__iexact=request["type"], gpus=request["count"])
            number = word.removeprefix("#")
            jobs = jobs.filter(match | Q(pk=number) if is_id(number) else match)
        return jobs

    def of_team(self, jobs: JobQuerySet, name: str, team: str) -> JobQuerySet:
        return jobs.of_team(team)

    def in_state(self, jobs: JobQuerySet, name: str, state: str) -> JobQuerySet:
        if state == _STUCK:
            return jobs.live().exclude(stuck="")
        return jobs.live() if state == _LIVE else jobs.filter(state=state)
