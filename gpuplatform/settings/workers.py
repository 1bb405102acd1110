"""Celery. The sweeps find all due work, so a message may be lost: none is acknowledged late."""

from typing import Any

from gpuplatform.settings.environment import REDIS_URL

# The loops, and the seconds between their rounds.
LOOPS: dict[str, float] = {
    "jobs.tasks.sweep": 1,
    "jobs.tasks.discover_jobs": 30,
    "jobs.tasks.move_on": 5,
    "jobs.dev.tasks.enforce_lifetimes": 10,
    "jobs.admission.tasks.review_waiting": 3,
    "jobs.limits.tasks.enforce_limits": 5,
    "jobs.secrets.tasks.forget_values": 3600,
    "jobs.sweeps.tasks.announce_ended": 10,
    "jobs.catalog.tasks.refresh_prices": 60,
    "jobs.catalog.tasks.register_replicas": 10,
    "jobs.kueue.tasks.read_workloads": 15,
    "jobs.capacity.tasks.read_clusters": 30,
    "jobs.sky_launch.tasks.probe_server": 10,
    "costs.tasks.post_due": 15,
    "costs.tasks.post_unrecorded": 900,
    "costs.tasks.post_commitments": 30,
    "costs.tasks.send_digests": 300,
    "costs.tasks.purge": 3600,
    "costs.tasks.resume_imports": 10,
    "costs.budgets.tasks.check_budgets": 10,
    "gpuplatform.notifications.tasks.send_due": 2,
    "gpuplatform.notifications.tasks.forget_old": 3600,
    "gpuplatform.operations.tasks.pull_back_times": 5,
    "reaper.tasks.sweep": 60,
    "reaper.tasks.tally_waste": 300,
    "gpuplatform.demo.tasks.generate_readings": 30,
}

CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=", 1)
if REDIS_URL.lower().startswith("rediss://"):
    # Celery checks no certificate unless it is told to. Options in the URL take the place of these.
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# Workers reconnect for ever, but whoever sends a message must not wait. Kombu's sockets have no timeout.
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "max_retries": 0,
    "socket_connect_timeout": 5,
    "socket_timeout": 5,
    "socket_keepalive": True,
}
# Or Celery closes the connection after every task. See `gpuplatform.celery`.
CELERY_DB_REUSE_MAX = 10**9
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BEAT_SCHEDULER = "gpuplatform.core.scheduler:Scheduler"
# A round that waited behind busy workers is dropped, as the next one does the same work.
CELERY_BEAT_SCHEDULE: dict[str, dict[str, Any]] = {
    task: {"task": task, "schedule": seconds, "options": {"expires": max(seconds, 10)}}
    for task, seconds in LOOPS.items()
}
