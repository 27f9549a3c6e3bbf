import os
import subprocess

import pytest

from qapu_project.launcher import programs
from tests.support.live import program

IP = programs.Software(
    "iproute2",
    ("ip",),
    0,
    "usr/sbin",
    "iproute2",
    "iproute2",
    programs.unpacker("bin/ip", "iproute2"),
    version_option="-V",
)


def ip_program():
    refusal = subprocess.run(["unshare", "--map-root-user", "--net", "true"], capture_output=True, text=True).stderr
    if refusal and not os.environ.get("CI"):
        pytest.skip(f"This user may not make a network namespace: {refusal}")
    return program(IP)
