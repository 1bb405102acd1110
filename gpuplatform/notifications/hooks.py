from gpuplatform.core.hooks import Hooks, NavigationItem
from gpuplatform.notifications import doctor, metrics, orgfile
from gpuplatform.notifications.channels import manages_any
from gpuplatform.notifications.delivery import deliveries
from gpuplatform.notifications.views.inbox import unread_count

hooks = Hooks(
    links=[
        NavigationItem("Manage", 40, "Webhooks and Slack", "notifications:channels", shown_to=manages_any),
        NavigationItem("You", 10, "Inbox", "notifications:inbox", count=unread_count),
    ],
    checks={"email": doctor.email, "webhooks": doctor.webhooks},
    metrics=[metrics.deliveries],
    pull_back_times=[deliveries.pull_back_times],
    file_sections=[orgfile.WebhooksSection, orgfile.SlackSection],
)
