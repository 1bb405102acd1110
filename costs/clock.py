"""The billing day, also for commands and workers, in which no request has activated a time zone."""

from datetime import date

from django.utils import timezone

from gpuplatform.accounts.models import Organisation


def today() -> date:
    return timezone.localdate(timezone=Organisation.current().zone)
