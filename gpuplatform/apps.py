from django.apps import AppConfig


class PlatformConfig(AppConfig):
    name = "gpuplatform"

    def ready(self) -> None:
        # Makes ours the current Celery app in every process that sends a task.
        from gpuplatform import celery  # noqa: F401
