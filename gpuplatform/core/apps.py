from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "gpuplatform.core"
    label = "gpuplatform"  # Its table and its migrations are known by this label.
