"""`qapu up`."""

import argparse
import os
import shlex
import signal
from importlib import import_module

from qapu_project.home import Home
from qapu_project.launcher import stack
from qapu_project.launcher.messages import LaunchError, say

BANNER = """
Qapu is running. Ctrl-C stops it.

  Packets  {devices}/
  Admin    {web}/admin/
  API      {web}/v1/schema
  Flower   {flower}/  (user admin; the password is in {home}/secrets/flower)
  Logs     {home}/logs

Next, in another terminal:  {prefix}./qapu add_device
"""


def main(options: list[str]) -> None:
    argparse.ArgumentParser("qapu up", description="Set up what is missing and run Qapu.").parse_args(options)
    stop_on_signals()
    import_module("qapu_project.settings")  # a bad setting is reported before anything starts
    home = Home.configured()
    try:
        with stack.running(home, dict(os.environ), programs_home=home) as qapu:
            prefix = f"QAPU_HOME={shlex.quote(str(home.path))} " if os.environ.get("QAPU_HOME") else ""
            urls = {"devices": qapu.device_door.url, "web": qapu.web.url, "flower": qapu.flower.url}
            print(BANNER.format(home=home.path, prefix=prefix, **urls), flush=True)
            qapu.supervisor.daemon.wait()
            raise LaunchError(f"the supervisor ended; see {qapu.supervisor.log('supervisor')}.")
    except KeyboardInterrupt:
        say("Qapu has stopped.")


def stop_on_signals() -> None:
    """Treat each request to end like Ctrl-C. A shell starts background jobs with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as nohup leaves it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
