"""Gathers what Django's makemessages should read: Qapu's source, Unfold's templates, and texts that are data."""

import shutil
from pathlib import Path

import unfold

from apps.devices.reference import EQUIPMENT
from apps.notifications.models import Channel
from apps.observer.health import STEPS
from apps.telemetry import catalogue, periods, statistics

IN_UNFOLDS_CODE = [
    "Select value",
    "Select action",
    "Select action to run",
    "Select record",
    "Raw passwords are not stored, so there is no way to see this user\u2019s password, but you can change the "
    'password using <a href="{}" class="text-primary-600 dark:text-primary-500">this form</a>.',
]
# Django's own Turkish for these is missing or misspelt, calls rows "objects", or loses the dot of its i as a label.
REWORDED_FROM_DJANGO = [
    "Password change",
    "permissions",
    "permission",
    "Item %(nth)s in the array did not validate:",
    "Delete multiple objects",
    "Delete selected %(verbose_name_plural)s",
    "0 of %(cnt)s selected",
    "Successfully deleted %(count)d %(items)s.",
]


def get_data_texts() -> list[str]:
    """These reach gettext through a variable, so no search of the source finds them."""
    return [
        *(variable.meaning for variable in catalogue.ALL.values()),
        *catalogue.REGISTER_BITS.values(),
        *periods.LENGTHS,
        *statistics.NAMES,
        *Channel.values,
        *STEPS,
        *(name.replace("_", " ") for name in EQUIPMENT),
        *("start", "stop", "report", "restart", "ping", "version", "burn", "download_firmware"),
        *("webhook", "percent", "Derived by a formula"),
        *IN_UNFOLDS_CODE,
        *REWORDED_FROM_DJANGO,
    ]


def copy_sources(folder: Path) -> None:
    """makemessages reads only the current folder, and writes temporary files there, so it works on a copy."""
    shutil.copytree(Path(__file__).parent.parent, folder / "apps", ignore=shutil.ignore_patterns("*.pyc", "static"))
    shutil.copytree(Path(unfold.__path__[0], "templates"), folder / "unfold")
    # Django translates this page, and its plural "entry" would clash with the name of a finance model.
    (folder / "unfold/admin/object_history.html").unlink()
    calls = "".join(f"gettext({text!r})\n" for text in get_data_texts())
    (folder / "data_texts.py").write_text(calls, encoding="utf-8")
