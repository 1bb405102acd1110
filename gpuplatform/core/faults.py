"""An exception that nobody expected, contained so that it affects one job or request alone."""

import logging
import traceback

from django.db import InterfaceError, OperationalError

logger = logging.getLogger(__name__)


def report_fault(where: str, error: Exception) -> str:
    """Log it, and return a sentence for the user. An outage of the database is raised again.

    The exception's own text is left out of both, since it may quote a secret.
    """
    if isinstance(error, InterfaceError | OperationalError):
        raise error
    kind = type(error).__name__
    logger.error("%s raised %s:\n%s", where, kind, "".join(traceback.format_tb(error.__traceback__)))
    return f"{where} failed with an internal error ({kind}). Ask an admin to look in the server's log."
