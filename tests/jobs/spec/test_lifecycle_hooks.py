import pytest

from jobs.limits.grace import hook
from tests.support.catalog import ruled, set_up_sites, task_of
from tests.support.specs import refused

OWN = "config:\n  hooks:\n    - {run: ./save.sh, events: [Preemption, down], timeout: 60}\n"
SENT = {"run": "./save.sh", "events": ["preemption", "down"], "timeout": 60}


def test_hooks_are_sent_after_the_platforms_own(org):
    set_up_sites(providers="[aws]")
    assert task_of(ruled(org.engineer, "{}", OWN))["config"] == {"hooks": [SENT]}
    assert task_of(ruled(org.engineer, "{}", OWN + "max_duration: 1h\n"))["config"] == {
        "hooks": [hook(60), SENT]
    }


def test_the_local_runner_says_that_it_runs_none(org):
    assert "The local runner runs no hooks." in ruled(org.engineer, "{}", OWN).warnings


@pytest.mark.parametrize(
    ("hooks", "field"),
    [
        ("[{events: [stop]}]", "config.hooks.0"),
        ("[{run: a, events: [start]}]", "config.hooks.0.events.0"),
        ("[{run: a, timeout: 3601}]", "config.hooks.0.timeout"),
        (f"[{{run: {'a' * 16385}}}]", "config.hooks.0.run"),
        (f"[{'{run: a}, ' * 5}]", "config.hooks"),
        ("[{run: a}], docker: {}", "config.docker"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_hook_or_any_other_config_is_refused_at_its_field(hooks, field):
    assert refused(f"config: {{hooks: {hooks}}}").field == field


def test_hooks_with_no_value_are_none(org):
    assert "config" not in task_of(ruled(org.engineer, "{}", "config: {hooks: }\n"))
