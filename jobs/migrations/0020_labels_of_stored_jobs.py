"""Jobs that have a stored spec get its labels, and so do their attempts. No dollar moves."""

from functools import lru_cache

from django.core.exceptions import ImproperlyConfigured
from django.db import migrations, models
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Cast

from gpuplatform.core.bulk import batches
from gpuplatform.encryption import decrypt
from gpuplatform.formats import textfiles, yamlnodes
from jobs.spec.labels import own_labels
from jobs.spec.masking import masker_for_text, readable_root


@lru_cache(maxsize=256)
def labels_in(spec_text):
    """It needs only YAML, as today's checks may refuse an earlier release's spec."""
    root = readable_root(textfiles.normalise(spec_text))
    written = {**values_of(root, "resources", "labels"), **values_of(root, "labels")}
    labels = {}
    for key, node in written.items():
        if isinstance(node, yamlnodes.Scalar) and not node.is_null:
            labels[key] = str(bool(node.boolean)).lower() if key == "dev" else node.text
    if not own_labels(labels):
        return {}
    mask = masker_for_text(spec_text)
    return own_labels({key: mask(value) for key, value in labels.items()})


def values_of(node, *path):
    values = node.values if isinstance(node, yamlnodes.Mapping) else {}
    return values_of(values.get(path[0]), *path[1:]) if path else values


def labelled(jobs):
    stored = jobs.exclude(spec_text="").values_list("pk", Cast("spec_text", models.TextField()))
    for pk, ciphertext in stored.iterator(chunk_size=500):
        try:
            labels = labels_in(decrypt(ciphertext.encode()).decode())
        except ImproperlyConfigured:
            continue  # A lost key must not block the upgrade. `doctor` reports it.
        if labels:
            yield jobs.model(pk=pk, labels=labels)


def copy_labels(apps, schema_editor):
    jobs, attempts = apps.get_model("jobs", "Job").objects, apps.get_model("jobs", "Attempt").objects
    for batch in batches(labelled(jobs), 500):
        jobs.bulk_update(batch, ["labels"])
        of_job = jobs.filter(pk=OuterRef("job")).values("labels")
        attempts.filter(job__in=[job.pk for job in batch]).update(labels=Subquery(of_job))


class Migration(migrations.Migration):
    dependencies = [("jobs", "0019_labels")]

    operations = [migrations.RunPython(copy_labels, migrations.RunPython.noop)]
