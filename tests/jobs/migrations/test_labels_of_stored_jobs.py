from importlib import import_module
from pathlib import Path

from django.apps import apps
from django.db import connection

from jobs import migrations
from jobs.models import Attempt, Job
from tests.costs.support import at
from tests.support.organisation import make_attempt, make_job

[FILE] = Path(migrations.__file__).parent.glob("*_labels_of_stored_jobs.py")
migration = import_module(f"jobs.migrations.{FILE.stem}")

SPECS = {
    "labels: {showback_cost_owner_ref: a/b, v: 3.10, dev: yes}\nresources: {labels: {project: R&D}}": {
        "v": "3.10",
        "dev": "true",
        "project": "R&D",
    },
    "labels: {tenant: s3cr3t-name, empty: }\nsecrets: {TENANT: s3cr3t-name}": {"tenant": "<hidden>"},
    "labels: [no, mapping]": {},
    "labels: {never closed": {},
    "": {},
}


def test_jobs_and_their_attempts_get_the_labels_of_their_specs(org):
    for text in SPECS:
        make_attempt(make_job(org.engineer, org.ranking, spec_text=text), at("2026-01-01T00:00"), 1)
    unreadable = make_job(org.engineer, org.ranking)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE jobs_job SET spec_text = 'of a lost key' WHERE id = %s", [unreadable.pk])

    migration.copy_labels(apps, None)

    assert list(Job.objects.order_by("pk").values_list("labels", flat=True)) == [*SPECS.values(), {}]
    assert [attempt.labels for attempt in Attempt.objects.all()] == list(SPECS.values())
