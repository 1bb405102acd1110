import time_machine

from gpuplatform.demo import utilisation
from gpuplatform.demo.tasks import generate_readings
from jobs.models import Origin
from reaper import tasks
from reaper.models import DailyUse, Watch
from reaper.readings import store
from tests.support.gpus import T0, at, gpu_job, is_stopped


def test_sample_jobs_fill_the_idle_page_for_good_and_real_jobs_are_untouched(org):
    real = gpu_job(org)
    samples = [gpu_job(org, gpus=8, origin=Origin.SAMPLE) for _ in range(7)]
    with time_machine.travel(at(240), tick=False):
        utilisation.add_sample_utilisation()
    assert DailyUse.objects.filter(idle_usd__gt=0).exists()
    for minute in (241, 254, 256, 400):
        with time_machine.travel(at(minute), tick=False):
            generate_readings()
            tasks.sweep()
        watches = Watch.objects.filter(job__in=samples)
        assert {watch.condition for watch in watches} == {
            "idle",
            "underused",
            "busy",
            "partial",
            "hung",
            "unknown",
        }
    assert not any(map(is_stopped, samples))
    assert store.load_one(real.pk, T0, T0 + 86_400) == {}
