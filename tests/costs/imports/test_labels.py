import pytest

from costs.imports.importing import import_jobs
from gpuplatform.core.problems import Refusal
from jobs.models import Job
from tests.costs.imports.support import HEADER, row


def file_with(cell):
    quoted = cell.replace('"', '""')
    return f'{HEADER},labels\n{row()},"{quoted}"\n'.encode()


@pytest.mark.parametrize(
    "cell", ["project=atlas; v=3.10", " project = atlas,v=3.10,", '{"project": "atlas", "v": 3.10}']
)
def test_a_files_labels_reach_the_job_and_its_attempt(org, cell):
    import_jobs(file_with(cell))
    job = Job.objects.get()
    assert job.labels == job.attempts.get().labels == {"project": "atlas", "v": "3.10"}


@pytest.mark.parametrize("cell", ["atlas", "=atlas", "{project: atlas}", '{"a": [1]}', f"a={'x' * 257}"])
def test_a_cell_that_holds_no_labels_is_refused_with_its_place(org, cell):
    with pytest.raises(Refusal) as refusal:
        import_jobs(file_with(cell))
    assert [(problem.line, problem.field) for problem in refusal.value.problems] == [(2, "labels")]
