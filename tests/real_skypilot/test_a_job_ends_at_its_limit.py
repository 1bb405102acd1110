"""A job saves a checkpoint at its `max_duration`, for longer than Slurm alone would wait for it."""

from datetime import timedelta

import pytest
import yaml

from tests.jobs.limits.support import trainer
from tests.support.fake_backend import spec_text
from tests.support.follow import Followed

pytestmark = [pytest.mark.skypilot, pytest.mark.thorough]

SECONDS_TO_SAVE = 40


def assert_saved_at_its_limit(job, checkpoint):
    job.prints("training")
    ended = job.reaches("cancelled")
    assert (ended["stop_reason"], ended["reason"]) == ("limit", "Stopped at its max_duration of 4m.")
    assert checkpoint.read_text() == "whole"
    [(start, end)] = job.stretches()
    assert end - start >= timedelta(minutes=4, seconds=SECONDS_TO_SAVE)
    assert "went on" not in job.whole_log()


def test_a_job_ends_at_its_max_duration_after_its_handler_has_written_a_file(sky_stack, sky_rig, search_api):
    checkpoint = sky_rig.shared / "timed.checkpoint"
    spec = spec_text(trainer(checkpoint, SECONDS_TO_SAVE), name="timed", more="max_duration: 4m\n")
    assert_saved_at_its_limit(Followed.submit(sky_stack, search_api, spec), checkpoint)


def test_so_does_a_cluster_that_names_it_as_a_label(sky_stack, sky_rig, search_api):
    checkpoint = sky_rig.shared / "labelled.checkpoint"
    labels = {"showback_cost_owner_ref": "search/ranking", "max_duration": "4m"}
    task = {
        "resources": {"accelerators": "H100:1", "labels": labels},
        "run": trainer(checkpoint, SECONDS_TO_SAVE),
    }
    sky_rig.sky("launch", "-y", "-d", "-c", "labelled", "task.yaml", task=yaml.safe_dump(task))
    assert_saved_at_its_limit(Followed.discovered(sky_stack, search_api, "labelled"), checkpoint)
    sky_rig.sky("down", "-y", "labelled", check=False)
