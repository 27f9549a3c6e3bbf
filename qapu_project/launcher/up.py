"""`qapu up`."""

import argparse
import os
import shlex
import signal

from qapu_project.home import ROOT, Home
from qapu_project.launcher import errands, stack
from qapu_project.launcher.listeners import free_address
from qapu_project.launcher.messages import LaunchError, say

PROGRAM = "./qapu" if (ROOT / "manage.py").exists() else "qapu"
BANNER = """
Qapu is running. Ctrl-C stops it.

  Packets  {qapu.device_endpoint.url}/
  Admin    {qapu.web.url}/admin/
  API      {qapu.web.url}/v1/schema
  Firmware {qapu.ftp.ftp_url}/  (the password is in {home}/secrets/ftp)
  Flower   {qapu.flower.url}/  (user admin; the password is in {home}/secrets/flower)
  Logs     {home}/logs

{step}
"""
DEMO_STEP = """\
Next, open the admin. In about half a minute a pump goes over-voltage: watch Alarms, Commands, Lock-outs and Messages.
A minute in, a schedule starts another pump."""


def main(options: list[str]) -> None:
    parser = argparse.ArgumentParser("qapu up", description="Set up what is missing and run Qapu.")
    parser.add_argument("--demo", action="store_true", help="with a simulated fleet, in a home of its own")
    parser.add_argument(
        "--only", metavar="NAME,...", help="run only these processes, such as web or pipeline, on your own servers"
    )
    arguments = parser.parse_args(options)
    demo = arguments.demo
    only = arguments.only.split(",") if arguments.only else []
    stop_on_signals()
    programs_home = Home.configured()
    if demo:
        os.environ["QAPU_HOME"] = os.environ.get("QAPU_HOME") or f"{programs_home.path}-demo"
        os.environ.setdefault("QAPU_DEVICE_PORT", free_address().rpartition(":")[2])  # Port 80 would need root.
        os.environ.setdefault("QAPU_OUTBOUND_NETWORKS", "127.77.255.1")  # This is the demo's partner.
    home = Home.configured()
    marker = home.folder("run") / "demo"
    if problem := errands.problem_with(errands.read_settings):  # This reports a bad one before anything starts.
        raise LaunchError(problem)
    if marker.exists() and not demo:
        raise LaunchError(f"{home.path} holds the demo; add --demo, or set another QAPU_HOME for real devices.")
    if home.restoring.exists():
        raise LaunchError(f"the restore into {home.path} was cut short; run `qapu restore_backup` again.")
    try:
        with stack.running(home, dict(os.environ), programs_home, demo=demo, only=only) as qapu:
            if demo:
                marker.touch()
            prefix = f"QAPU_HOME={shlex.quote(str(home.path))} " if os.environ.get("QAPU_HOME") else ""
            step = DEMO_STEP if demo else f"Next, in another terminal:  {prefix}{PROGRAM} add_device"
            if only:
                say(f"Qapu is running: {', '.join(only)}. Logs are in {home.path}/logs.")
            else:
                print(BANNER.format(qapu=qapu, home=home.path, step=step), flush=True)
            qapu.supervisor.daemon.wait()
            raise LaunchError(f"the supervisor ended; see {qapu.supervisor.log('supervisor')}.")
    except KeyboardInterrupt:
        say("Qapu has stopped.")


def stop_on_signals() -> None:
    """Treat each request to end like Ctrl-C. A shell starts background jobs with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup leaves it ignored.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
