import smtplib
from collections.abc import Iterator

from django.conf import settings
from django.core.mail import get_connection

from gpuplatform.operations.findings import Finding, failed, off, ok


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
