from datetime import timedelta
from math import ceil

from django import template
from django.utils import timezone
from django.utils.timesince import timesince

from jobs.capacity.estimate import wait_of

register = template.Library()
register.simple_tag(wait_of)


@register.filter
def roughly(length: timedelta) -> str:
    """Rounded up: to minutes within the hour, and then to quarters of an hour."""
    step = timedelta(minutes=1 if length < timedelta(hours=1) else 15 if length < timedelta(days=1) else 60)
    now = timezone.now()
    return timesince(now, now + step * ceil(length / step))
