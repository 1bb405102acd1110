import re
from datetime import timedelta

from gpuplatform.accounts.models import AuditEvent
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.limits.in_force import in_force


def test_an_admin_sets_and_lifts_a_team_s_limits(org, client):
    client.force_login(org.admin)
    path = f"/organisation/limits/teams/{org.search.pk}/"
    assert "has no unit" in client.post(path, {"max_duration": "10", "max_gpus": "8"}).text
    assert in_force(org.search.pk).team_caps.max_gpus is None
    assert client.post(path, {"max_duration": "1h30", "max_gpus": "0"}).status_code == 302
    rules = in_force(org.search.pk)
    assert (rules.max_duration, rules.team_caps.max_gpus) == (timedelta(minutes=90), 0)
    assert 'value="1h30m"' in client.get(path).text
    client.post(path, {"max_gpus": "0"})
    assert in_force(org.search.pk).max_duration is None
    event = AuditEvent.objects.filter(action="limits.change").latest("pk")
    assert (event.target, event.detail) == (
        "team search",
        {"max_duration": None, "max_duration_was": "1h30m"},
    )


def test_an_engineer_sees_only_the_limits_that_concern_them(org, client):
    apply_file("""
limits: {max_duration: 7d}
teams: [{name: search, limits: {max_gpus: 641}}, {name: vision, limits: {max_gpus: 642}}]
users: [{username: eng1, limits: {max_gpus: 643}}, {username: eng2, limits: {max_gpus: 644}}]
""")
    client.force_login(org.engineer)
    words = re.findall(r">\s*(\w+)\s*</td>", client.get("/organisation/limits/").text)
    assert words[0] == "7d"
    assert [word for word in words if word.startswith("64")] == ["641", "643"]
