from django.db import models
from django.utils import timezone

from gpuplatform.accounts.models import CostOwner, Team, User
from jobs.models import Job


class Demand(models.Model):
    """The most that a job may hold: the largest and the dearest of its placement and its fallbacks.

    It counts only while its job is live, so nothing has to give it back.
    """

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="demand")
    gpus = models.DecimalField(max_digits=12, decimal_places=4)
    usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6)

    def __str__(self) -> str:
        return f"demand of job {self.job_id}"


class UnseenLaunch(models.Model):
    """The demand of a launch with `sky`, from the policy's answer until discovery finds its job."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    name = models.TextField(blank=True)  # of the cluster, or else of the task
    is_cluster = models.BooleanField()
    request = models.CharField(max_length=32, blank=True)  # the same for the tasks of one job
    gpus = models.DecimalField(max_digits=12, decimal_places=4)
    usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6)
    # What budgets reserve by, as on a job.
    cost_owner = models.ForeignKey(CostOwner, models.SET_NULL, null=True, related_name="+")
    quoted_usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)
    max_duration = models.DurationField(null=True)
    max_cost = models.DecimalField(max_digits=18, decimal_places=2, null=True)
    admitted_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"launch of {self.name}"


class Restart(models.Model):
    """A cluster that was started again without asking the policies, as `sky start` does."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="restart")
    is_enforced = models.BooleanField()  # False if it began in warn mode
    is_settled = models.BooleanField(default=False)  # The caps have let it stay.
    stop_at = models.DateTimeField(null=True)  # set when its owner is warned of a cap

    def __str__(self) -> str:
        return f"restart as job {self.job_id}"


class Approval(models.Model):
    """The price an hour that a job asks for, and the highest that was approved."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="approval")
    asked_usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6)
    approved_usd_per_hour = models.DecimalField(max_digits=16, decimal_places=6, null=True)
    approved_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return f"approval of job {self.job_id}"
