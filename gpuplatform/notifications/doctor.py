import smtplib
from collections.abc import Iterator

from django.conf import settings
from django.core.mail import get_connection

from gpuplatform.core.findings import Finding, failed, off, ok, warning
from gpuplatform.notifications.addresses import SHORT_SECRET, is_short
from gpuplatform.notifications.models import Channel, ChannelKind


def email() -> Iterator[Finding]:
    """Connects and signs in, and sends nothing."""
    if not settings.EMAIL_HOST:
        yield off("No email is sent. EMAIL_HOST turns it on.")
        return
    server = f"{settings.EMAIL_HOST}:{settings.EMAIL_PORT}"
    try:
        with get_connection():
            pass
    except smtplib.SMTPAuthenticationError:
        yield failed(f"{server} refuses EMAIL_HOST_USER and EMAIL_HOST_PASSWORD. Correct them.")
    except OSError as error:
        yield failed(f"{server} cannot be used: {error}. Check EMAIL_HOST, EMAIL_PORT and EMAIL_USE_TLS.")
    else:
        yield ok(f"{server} answers.")


def webhooks() -> Iterator[Finding]:
    """Calls none of them."""
    found = list(Channel.objects.filter(kind=ChannelKind.WEBHOOK).select_related("team"))
    short = [channel for channel in found if is_short(channel.secret)]
    for channel in short:
        yield warning(f"The secret of the {channel} {SHORT_SECRET}")
    if not short:
        yield ok("Every secret is long enough.") if found else off("There is none.")
