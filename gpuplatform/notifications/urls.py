from django.urls import path

from gpuplatform.notifications.views import channels, inbox

app_name = "notifications"
urlpatterns = [
    path("inbox/", inbox.inbox, name="inbox"),
    path("inbox/email/", inbox.email, name="email"),
    path("inbox/<int:item_id>/open/", inbox.open_item, name="open"),
    path("inbox/<int:item_id>/read/", inbox.read_up_to, name="read"),
    path("webhooks/", channels.listing, name="channels"),
    path("webhooks/new/", channels.new, {"kind": "webhook"}, name="new-webhook"),
    path("webhooks/new/slack/", channels.new, {"kind": "slack"}, name="new-slack"),
    path("webhooks/<int:channel_id>/", channels.detail, name="channel"),
    path("webhooks/<int:channel_id>/test/", channels.send, name="test"),
    path("webhooks/<int:channel_id>/resend/<int:delivery_id>/", channels.send, name="resend"),
    path("webhooks/<int:channel_id>/secret/", channels.replace_secret, name="secret"),
    path("webhooks/<int:channel_id>/delete/", channels.delete, name="delete"),
]
