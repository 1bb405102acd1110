"""How an app plugs into the layers below it, so that imports run one way.

An app's `hooks.py` holds one `Hooks`, named `hooks`. Whoever offers a hook reads them all with `installed()`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from django.apps import apps
from django.utils.module_loading import module_has_submodule

from gpuplatform.core.findings import Finding

if TYPE_CHECKING:
    from prometheus_client.core import Metric

NAVIGATION_GROUPS = ("Run", "Costs", "Manage", "You")


@dataclass(frozen=True)
class NavigationItem:
    """A link in the navigation. Its functions get the signed-in user."""

    group: str
    position: int  # within the group, lowest first
    label: str
    url_name: str
    shown_to: Callable[[Any], bool] | None = None  # None shows it to everyone
    count: Callable[[Any], int] | None = None
    stands_for: str = ""  # a URL namespace whose pages mark this link, if they lie under no other


@dataclass(frozen=True)
class Banner:
    """A sentence at the top of every page, whenever `text` has one for the signed-in user."""

    text: Callable[[Any], str | None]
    is_fault: bool = False


@dataclass(frozen=True)
class Panel:
    """A fragment that another app's page loads."""

    position: int  # lowest first
    url_name: str


@dataclass(frozen=True)
class Startup:
    """One run of `prepare`, once the database is migrated."""

    is_first: bool  # The database had no user.
    wants_sample: bool  # `--demo` was given.
    say: Callable[[str], None]  # This shows a line to whoever started the platform.
    sign_in: dict[str, str]  # What a hook adds here is shown with the first password, and kept as private.


@dataclass(frozen=True)
class Hooks:
    links: Sequence[NavigationItem] = ()
    banners: Sequence[Banner] = ()
    job_panels: Sequence[Panel] = ()  # Each route takes the job's id.
    approval_panels: Sequence[Panel] = ()  # likewise
    cluster_panels: Sequence[Panel] = ()  # Each route takes the cluster's id.
    spend_panels: Sequence[Panel] = ()  # Each route gets the page's filter as its query string.
    # The checks of `doctor`, by name. Each contacts only what is configured.
    checks: Mapping[str, Callable[[], Iterable[Finding]]] = field(default_factory=dict)
    metrics: Sequence[Callable[[], Iterable["Metric"]]] = ()
    # Subclasses of the organisation file's `Section`. They apply in the order of INSTALLED_APPS.
    file_sections: Sequence[type[Any]] = ()
    # These run in one transaction. One that raises a Refusal stops the start.
    on_startup: Sequence[Callable[[Startup], None]] = ()
    # These run every few seconds, and undo the waits that a clock which was set back has left: see clock.py.
    pull_back_times: Sequence[Callable[[], None]] = ()
    # Prices are not synced on a schedule while one of these returns True.
    pause_price_sync: Sequence[Callable[[], bool]] = ()
    # Each names clusters whose queues and GPU readings the app writes itself. Nobody contacts those.
    simulated_clusters: Sequence[Callable[[], Iterable[str]]] = ()
    # Each names clusters that are paid for today, whether or not jobs use them.
    committed_clusters: Sequence[Callable[[], Iterable[str]]] = ()
    # These get a job's id, in the transaction that changes its state or its attempts.
    on_job_change: Sequence[Callable[[int], None]] = ()
    # These get a job or an unseen launch that was just saved with leave to spend more, in that transaction.
    # One that raises a Refusal takes the leave back.
    check_spending: Sequence[Callable[[Any], None]] = ()
    # These get the plans of a sweep's jobs and their submission. One that raises a Refusal refuses them all.
    check_together: Sequence[Callable[[Sequence[Any], Any], None]] = ()
    # These get the ids of the jobs whose cost finance corrects, in that transaction.
    on_correction: Sequence[Callable[[list[int]], None]] = ()
    # These get a query of job ids, a first and a last day. They give a row for each task and day with GPU
    # readings: the job's id, the task's, the day, and the GPU-seconds that were measured and that were idle.
    measured_use: Sequence[Callable[[Any, date, date], Iterable[tuple[Any, ...]]]] = ()
    # These get a selection of costs and a number. They give a row for that many of its idlest jobs:
    # the job's id, its idle dollars (None if unpriced), its idle GPU-hours, and a sentence on what to do.
    idle_jobs: Sequence[Callable[[Any, int], Iterable[tuple[Any, ...]]]] = ()


@cache
def installed() -> list[Hooks]:
    """Every app's hooks, in the order of INSTALLED_APPS."""
    modules = [
        import_module(f"{app.name}.hooks")
        for app in apps.get_app_configs()
        if module_has_submodule(app.module, "hooks")
    ]
    # A library may have a module of the same name for its own ends.
    return [module.hooks for module in modules if isinstance(getattr(module, "hooks", None), Hooks)]


def check_spending(job_or_launch: Any) -> None:
    for app in installed():
        for check in app.check_spending:
            check(job_or_launch)


def check_together(plans: Sequence[Any], submission: Any) -> None:
    for app in installed():
        for check in app.check_together:
            check(plans, submission)


def panel_routes(panels: Iterable[Panel]) -> list[str]:
    return [panel.url_name for panel in sorted(panels, key=lambda panel: panel.position)]
