"""A Mosquitto on loopback, for the demo and the tests. A real fleet brings its own broker."""

import hashlib
import secrets
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from qapu_project.home import Home
from qapu_project.launcher import programs
from qapu_project.launcher.listeners import free_address
from qapu_project.launcher.messages import LaunchError, say
from qapu_project.launcher.supervision import Process

SETTINGS = """\
user root
listener {port} 127.0.0.1
password_file {folder}/passwords
acl_file {folder}/access
max_queued_messages 0
use_username_as_clientid {is_strict}
"""
ACCESS = """\
user qapu
topic read qapu/+/up
topic read qapu/+/status

pattern write qapu/%u/up
pattern write qapu/%u/status
"""


def mosquitto(
    folder: Path, port: str, passwords: Mapping[str, str], programs_home: Home, access: str = ACCESS
) -> Process:
    (folder / "passwords").write_text("".join(f"{user}:{_hashed(password)}\n" for user, password in passwords.items()))
    (folder / "access").write_text(access)
    is_strict = "true" if access == ACCESS else "false"
    (folder / "mosquitto.conf").write_text(SETTINGS.format(port=port, folder=folder, is_strict=is_strict))
    command = [str(programs.find(programs.MOSQUITTO, programs_home)), "-c", str(folder / "mosquitto.conf")]
    return Process("mosquitto", command, is_server=True)


def _hashed(password: str) -> str:
    """Hash it as `mosquitto_passwd` does."""
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, 101)
    return f"$7$101${b64encode(salt).decode()}${b64encode(digest).decode()}"


def for_demo(home: Home, programs_home: Home) -> tuple[Process, str] | None:
    """Return the broker and its URL. The demo's station logs in as Qapu does."""
    address = free_address()
    password = home.secret("mosquitto")
    access = "user qapu\ntopic qapu/#\n"
    try:
        process = mosquitto(home.folder("run"), address.partition(":")[2], {"qapu": password}, programs_home, access)
    except LaunchError as error:
        say(f"The demo goes without its MQTT station; for that, {error}")
        return None
    return process, f"mqtt://qapu:{password}@{address}"
