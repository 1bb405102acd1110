from jobs.models import Job, Origin
from jobs.states import State
from jobs.submit import submit
from tests.support.fake_backend import spec_text, work
from tests.support.kueue import answer, refusal, task
from tests.support.organisation import make_job


def spec(priority, owner="search/ranking"):
    return spec_text(owner=owner, resources=f"{{accelerators: 'H200:8', priority_class: {priority}}}")


def test_a_backlog_of_every_lower_class_leaves_a_launch_slot_for_an_emergency(org, backend, settings):
    settings.SKYPILOT_API_SERVER_ENDPOINT = "http://127.0.0.1:1"
    for priority in ("lowest", "automated-low-priority", "interactive"):
        for _ in range(5):
            submit(spec(priority), org.engineer)
            submit(spec(priority, "vision/detection"), org.other_engineer)
        work()
    assert len(backend.launches) == settings.SKYPILOT_LAUNCH_SLOTS - 1
    assert Job.objects.filter(state=State.QUEUED).count() == 23

    urgent = submit(spec("emergency"), org.lead)
    work(urgent)
    assert len(backend.launches) == settings.SKYPILOT_LAUNCH_SLOTS
    assert backend.of(urgent).launch.task["config"]["kubernetes"]["kueue"] == {
        "local_queue_name": "emergency"
    }


def test_sky_jobs_launch_cannot_take_the_last_slots_either(org):
    for _ in range(6):
        make_job(org.engineer, org.ranking, State.PROVISIONING, origin=Origin.DISCOVERED, backend="skypilot")
    assert "where it waits its turn" in refusal(task(), kind="jobs.launch")
    assert answer(task({"priority_class": "interactive"}), kind="jobs.launch")
    assert answer(task({"priority_class": "emergency"}), kind="jobs.launch", user="lead1")
    assert answer(task({"accelerators": "H100:1"}), kind="jobs.launch")
