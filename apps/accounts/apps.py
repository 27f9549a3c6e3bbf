from django.apps import AppConfig

from apps.core import reference_rows


class AccountsConfig(AppConfig):
    name = "apps.accounts"

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
