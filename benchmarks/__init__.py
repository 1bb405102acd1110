"""Run one as `python -m benchmarks.NAME`. It prints its figures, and exits 1 if it misses a target."""

import os

import django

# Before any benchmark imports a model.
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
os.environ.update(SKYPILOT_DISABLE_USAGE_COLLECTION="1", AWS_EC2_METADATA_DISABLED="true")
django.setup()
