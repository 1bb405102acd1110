from collections.abc import Iterator

from django.db.models import Count, Min, Sum
from django.db.models.functions import Coalesce
from prometheus_client.core import Metric

from gpuplatform.core.metrics import gauge, gauges, seconds_since
from jobs.catalog.models import PriceList
from jobs.models import Attempt, Job
from jobs.states import LIVE, State


def jobs() -> Iterator[Metric]:
    live = Job.objects.live()
    counts = dict(live.values_list("state").annotate(Count("id")))
    yield gauges("jobs", "Live jobs.", "state", {state.value: counts.get(state, 0) for state in LIVE})
    stuck = live.exclude(stuck="").count()
    yield gauge("stuck_jobs", "Live jobs that will not move on by themselves.", stuck)
    running = Attempt.objects.filter(job__in=live, ended_at=None)
    in_use = dict(running.values_list("provider").annotate(Sum("gpus")).order_by())
    yield gauges("gpus_in_use", "GPUs that live jobs hold.", "provider", in_use)

    queued_at = live.filter(state=State.QUEUED).aggregate(at=Min("created_at"))["at"]
    yield gauge("oldest_queued_job_age_seconds", "How long ago it was submitted.", seconds_since(queued_at))
    seen_at = live.exclude(remote_id="").aggregate(at=Min(Coalesce("observed_at", "created_at")))["at"]
    meaning = "The longest that a launched job has gone without news from its backend."
    yield gauge("oldest_observation_age_seconds", meaning, seconds_since(seen_at))
    unposted = Attempt.objects.filter(needs_posting=True, ended_at__isnull=False).count()
    yield gauge("unposted_attempts", "Ended attempts that the ledger has yet to post.", unposted)

    loaded = {row.cloud: row.loaded_at.timestamp() for row in PriceList.objects.all() if row.loaded_at}
    yield gauges("prices_loaded_timestamp_seconds", "When a cloud's prices were loaded.", "cloud", loaded)
