from reaper.models import DailyUse, ReadingBlock
from reaper.readings import store
from reaper.waste import tally
from tests.support.gpus import T0, gpu_job, record, sweep_at


def test_readings_come_back_by_gpu_across_hours_and_nodes(org):
    job = gpu_job(org)
    record(job, 10, lambda m: None if m == 60 else m / 2, minutes=90, power=40, node="a")
    record(job, 99.5, minutes=90, node="b")
    gpus = store.load_one(job.pk, T0, T0 + 5400)
    assert list(gpus) == ["a GPU 0", "a GPU 1", "b GPU 0"]
    assert gpus["a GPU 1"].use.values.tolist() == [m / 2 for m in range(91) if m != 60]
    assert gpus["a GPU 1"].use.times.tolist() == [T0 + 60 * m for m in range(91) if m != 60]
    assert set(gpus["a GPU 0"].power().values) == {40}
    assert gpus["b GPU 0"].power() is None


def test_storing_never_lowers_a_reading(org):
    job = gpu_job(org, 20.1, minutes=1)
    assert set(store.load_one(job.pk, T0, T0)["GPU 0"].use.values) == {20.5}


def test_an_hour_of_eight_gpus_is_one_row_of_about_a_kilobyte(org):
    gpu_job(org, *[50] * 8, minutes=59, power=50)
    assert len(ReadingBlock.objects.get().frames) == 1080


def test_everything_goes_with_its_job(org):
    job = gpu_job(org, 0)
    sweep_at(90, 105)
    tally()
    assert DailyUse.objects.exists()
    job.delete()
    assert not ReadingBlock.objects.exists()
    assert not DailyUse.objects.exists()
