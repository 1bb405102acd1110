import smtplib
from email.utils import parseaddr

from django.conf import settings
from django.core.mail import EmailMessage
from django.urls import reverse

from gpuplatform.accounts.models import User
from gpuplatform.notifications.delivery.senders.result import SendResult
from gpuplatform.notifications.models import Delivery, Section


def _paragraphs(section: Section) -> list[str]:
    heading = f"\n{section['heading']}\n{'-' * len(section['heading'])}"
    items = [(item["label"], item["text"], settings.PUBLIC_URL + item["path"]) for item in section["items"]]
    return [heading, *("\n".join(" ".join(line.split()) for line in item) for item in items)]


def send(delivery: Delivery, user: User) -> SendResult:
    message, site = delivery.notification, settings.PUBLIC_URL
    paragraphs = [
        message.body,
        *(paragraph for section in message.sections for paragraph in _paragraphs(section)),
        *(f"{label}\n{site}{path}" for label, path in message.links),
        f"Open it: {site}{message.path}",
        f"-- \nChoose what reaches your email: {site}{reverse('notifications:email')}",
    ]
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    headers = {"Message-ID": f"<{delivery.message_id}@{domain}>", "Auto-Submitted": "auto-generated"}
    subject = f"[gpuplatform] {' '.join(message.title.split())}"
    try:
        EmailMessage(subject, "\n\n".join(paragraphs), to=[user.email], headers=headers).send()
    except smtplib.SMTPRecipientsRefused as error:
        status = next(iter(error.recipients.values()))[0]
        return SendResult(
            f"The mail server refused the address ({status}).", status, is_permanent=status >= 500
        )
    except smtplib.SMTPResponseException as error:
        status = max(error.smtp_code, 0)
        return SendResult(f"The mail server answered {status}. Check the EMAIL_ settings.", status)
    except OSError as error:
        return SendResult(f"The mail server could not be reached ({type(error).__name__}).")
    return SendResult("Accepted by the mail server.", 250, delivered=True)
