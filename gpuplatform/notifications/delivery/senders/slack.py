"""Slack's incoming webhooks."""

import json
from html import escape

from django.conf import settings

from gpuplatform.notifications.delivery.senders import http
from gpuplatform.notifications.delivery.senders.result import SendResult
from gpuplatform.notifications.models import Channel, Delivery


def _text(words: str) -> str:
    """Slack reads `<...>` as a link or a mention, so a job named `<!channel>` would ring everyone."""
    return escape(words, quote=False)


def _link(label: str, path: str) -> str:
    return f"<{_text(settings.PUBLIC_URL + path)}|{_text(' '.join(label.split()))}>"


def send(delivery: Delivery, channel: Channel) -> SendResult:
    message = delivery.notification
    lines = [f"*{_link(message.title, message.path)}*", _text(message.body)]
    job = message.data.get("job", {})
    if whose := [f"{name} {job[name]}" for name in ("user", "team") if job.get(name)]:
        lines.append(_text(f"Job {message.job_id}, {', '.join(whose)}"))
    lines += [f"• {_link(label, path)}" for label, path in message.links]
    return http.post(channel.url, json.dumps({"text": "\n".join(lines), "unfurl_links": False}), {})
