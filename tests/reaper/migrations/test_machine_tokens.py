from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from jobs.models import TokenClaim
from tests.support.organisation import make_job


def test_a_samplers_claim_survives(org):
    job = make_job(org.engineer, org.ranking)
    loader = MigrationExecutor(connection).loader
    migration = next(each for key, each in loader.disk_migrations.items() if _is_it(*key))
    before = loader.project_state((migration.app_label, migration.name), at_end=False)
    old_claims = before.apps.get_model("reaper.SamplerClaim")
    with connection.schema_editor() as editor:
        editor.create_model(old_claims)
    old_claims.objects.create(nonce="abc", job_id=job.pk)

    with connection.schema_editor() as editor:
        migration.apply(before, editor)

    assert TokenClaim.objects.get(nonce="abc").job == job


def _is_it(app, name):
    return app == "reaper" and name.endswith("_machine_tokens")
