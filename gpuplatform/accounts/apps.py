from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "gpuplatform.accounts"

    def ready(self) -> None:
        from gpuplatform.accounts import schema  # noqa: F401
