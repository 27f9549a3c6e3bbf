"""Gathers what Django's makemessages should read: Qapu's source, Unfold's templates, and texts that are data."""

import shutil
from pathlib import Path

import unfold

from apps.devices.reference import EQUIPMENT
from apps.notifications.models import Channel
from apps.observer.health import STEPS
from apps.telemetry import catalogue, periods, statistics

# Django's own Turkish for these is misspelt, or calls rows "objects".
REWORDED_FROM_DJANGO = [
    "Password change",
    "Delete multiple objects",
    "Delete selected %(verbose_name_plural)s",
    "0 of %(cnt)s selected",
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
        "Select value",  # Unfold has this one in its Python code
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
