from django.db import migrations


def record_payers(apps, schema_editor):
    """A job with a spec or a team could only be moved singly, and the audit log names each of those."""
    moves = apps.get_model("accounts", "AuditEvent").objects.filter(action="cost.owner", target__startswith="job ")
    job_ids = {int(target.removeprefix("job ")) for target in moves.values_list("target", flat=True)}
    memberships = apps.get_model("accounts", "Membership").objects
    for job in apps.get_model("jobs", "Job").objects.filter(pk__in=job_ids).only("team", "user"):
        paid = job.entries.order_by("id").values_list("team", flat=True)
        payers = list(dict.fromkeys([*paid, job.team_id]))
        # A job that was moved on its first day may have no entry of its home team, which is then unknown.
        if len(payers) == 1 and not memberships.filter(user=job.user_id, team=job.team_id).exists():
            payers.insert(0, None)
        if len(payers) > 1:
            job.payer_ids = payers
            job.save(update_fields=["payer_ids"])


class Migration(migrations.Migration):
    dependencies = [("costs", "0002_check_references"), ("jobs", "0010_teams_that_have_paid")]

    operations = [migrations.RunPython(record_payers)]
