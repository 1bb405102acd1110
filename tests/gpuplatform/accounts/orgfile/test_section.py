from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file

VALUES = """
clouds: [{name: aws, regions: [us-east-1, eu-west-1]}]
clusters:
  - name: onprem
    infra: k8s/onprem
    usd_per_gpu_hour: {H200: 2.75, T4: 0}
    prometheus: {url: "https://reader:hush@prometheus.example.com"}
teams: [{name: search, gpu_quota: {onprem: {H200: 17}}}]
budgets: [{team: search, usd: 4321}]
users: [{username: eng1, role: finance}]
"""


def test_the_dry_run_and_the_audit_log_show_each_value_but_no_secret(org):
    planned = apply_file(VALUES, dry_run=True).changes
    said = "\n".join(planned)
    for value in (
        "[us-east-1, eu-west-1]",
        "hour: 2.75",
        "hour: 0",
        "gpus: 17",
        "usd: 4321",
        "from engineer",
    ):
        assert value in said
    assert "hush" not in said
    apply_file(VALUES)
    assert AuditEvent.objects.get(action="organisation.apply").detail["changes"] == planned


def test_a_dry_run_keeps_its_warnings_and_shows_no_secret_that_will_not_be_used(db):
    [note] = apply_file("webhooks: [{url: 'https://hooks.example.com/gpu'}]", dry_run=True).notes
    assert note.startswith("Webhooks are part of the Scale")
