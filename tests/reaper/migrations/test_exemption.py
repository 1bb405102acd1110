from importlib import import_module

from django.apps import apps

from reaper.models import Watch
from tests.support.gpus import gpu_job

migration = import_module("reaper.migrations.0002_exemption")


def test_each_stored_sentence_becomes_the_code_that_shows_as_it(org):
    sentences = ["", *(sentence for _, sentence in migration.EXEMPTIONS)]
    for sentence in sentences:
        Watch.objects.create(job=gpu_job(org), exemption=sentence)
    migration.to_codes(apps, None)
    watches = Watch.objects.order_by("job")
    assert [watch.exemption for watch in watches] == ["", *dict(migration.EXEMPTIONS)]
    assert [watch.get_exemption_display() for watch in watches] == sentences
