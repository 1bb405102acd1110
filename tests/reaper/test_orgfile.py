import pytest

from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from reaper.models import PrometheusServer, ReaperSettings
from reaper.rules.rule import Rule
from reaper.team_rules import TeamRules

FILE = """
reaper: {mode: off, threshold: 15%, window_minutes: 45, grace_minutes: 0, startup_minutes: 7.5, brake_jobs: 9}
teams:
  - {name: search, reaper: {mode: warn, window_minutes: 120}}
clusters:
  - name: prod
    infra: k8s/prod
    prometheus: {url: "https://reader:hunter2@prometheus.example.com", labels: {cluster: prod}}
"""


def test_the_file_sets_the_rule_its_overrides_and_a_clusters_prometheus(org):
    run = apply_file(FILE)
    rules = TeamRules.saved()
    assert rules.of(org.vision.pk) == Rule("off", 15, 45, 0, 7.5)
    assert rules.of(org.search.pk) == Rule("warn", 15, 120, 0, 7.5)
    assert ReaperSettings.current().brake_jobs == 9
    assert PrometheusServer.objects.get(cluster__name="prod").labels == {"cluster": "prod"}
    assert "hunter2" not in " ".join(run.changes)
    assert apply_file(FILE).changes == []


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("reaper: {mode: kill}", "reaper.mode"),
        ("reaper: {threshold: 0.2}", "reaper.threshold"),
        ("reaper: {window_minutes: 1h}", "reaper.window_minutes"),
        ("reaper: {grace_minutes: .nan}", "reaper.grace_minutes"),
        ("reaper: {max_stops_per_sweep: 0}", "reaper.max_stops_per_sweep"),
        ("reaper: {treshold: 20}", "reaper.treshold"),
        ("teams: [{name: search, reaper: {threshold: 101}}]", "teams.0.reaper.threshold"),
        ("clusters: [{name: a, infra: k8s/a, prometheus: {url: 'ftp://x'}}]", "clusters.0.prometheus.url"),
        (
            "clusters: [{name: a, infra: k8s/a, prometheus: {labels: {'a}': b}}}]",
            "clusters.0.prometheus.labels",
        ),
    ],
)
def test_a_bad_value_is_refused_at_its_key(org, text, field):
    with pytest.raises(Refusal) as refusal:
        apply_file(text)
    assert [problem.field for problem in refusal.value.problems] == [field]


def test_an_address_that_the_file_leaves_out_stays_and_an_empty_one_goes(org):
    apply_file(FILE)
    apply_file("clusters: [{name: prod, prometheus: {labels: {cluster: new}}}]")
    assert "hunter2" in PrometheusServer.objects.get().url

    apply_file("clusters: [{name: prod, prometheus: {url: ''}}]")
    server = PrometheusServer.objects.get()
    assert (server.url, server.labels) == ("", {"cluster": "new"})
