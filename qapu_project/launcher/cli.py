"""`qapu up`, `qapu test` and `qapu bench`. Any other name is a management command."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured

from qapu_project.home import ROOT, Home
from qapu_project.launcher import up
from qapu_project.launcher.messages import LaunchError

USAGE = """\
usage: qapu COMMAND [options]

  up               set up what is missing and run Qapu until Ctrl-C (--demo: with a simulated fleet)
  doctor           check that everything works, and say how to fix what does not
  add_device       register a device, and print its token and a first packet
  token            issue, rotate or revoke a device's token
  import_table     import devices, SIMs or calibration profiles; export_table is the reverse
  import_readings  import a device's history from a file
  replay           run failed packets again, or recompute a device's date range
  verify_ledger    check the ledger and the stored values; ledger_key prints or rotates its key
  verify_evidence  check a signed voltage evidence file, with no server
  compact          move old history into compressed blocks now; export_history writes any of it as Parquet
  archive          write old rows to Parquet; purge then removes them, and restore brings them back
  backup           write the database and the keys to a file; restore_backup makes a home from it
  release_fleet    let pumps start again after a restore
  mqtt_ingest      take packets from an MQTT broker
  simulate         play PowerStats and WeatherStats against this Qapu
  test             run the tests (--all: with the slow ones; other options go to pytest)
  bench            measure speed and size, on servers of its own
  chaos            kill, wipe and freeze servers of its own, and check that nothing is lost or doubled
  help             list the other management commands"""

# tests/conftest.py decides how many processes "auto" is. A later -n on the command line wins.
PARALLEL = ["-n", "auto", "--dist", "loadgroup", "--no-loadscope-reorder"]


@contextmanager
def errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except (LaunchError, ImproperlyConfigured) as error:
        sys.exit(f"qapu: {error}")
    except PermissionError as error:
        sys.exit(f"qapu: no permission to use {error.filename}; is QAPU_HOME another user's?")
    except KeyboardInterrupt:
        sys.exit(130)


@errors_in_one_line()
def main() -> None:
    match sys.argv[1:]:
        case [] | ["-h" | "--help"]:
            print(USAGE)
        case ["up", *options]:
            up.main(options)
        case ["bench", *options]:
            import_module("qapu_stress.benchmark.launch").main(options)
        case ["chaos", *options]:
            import_module("qapu_stress.chaos.run").main(options)
        case ["backup", *options]:
            import_module("qapu_project.launcher.backup").back_up(options)
        case ["restore_backup", *options]:
            import_module("qapu_project.launcher.backup").restore(options)
        case ["verify_evidence", *options]:
            import_module("qapu_project.launcher.verify_evidence").main(options)
        case ["test", *options]:
            if not (ROOT / "manage.py").exists():
                raise LaunchError("the tests are not installed; run `./qapu test` in a clone.")
            os.chdir(ROOT)
            os.execv(sys.executable, [sys.executable, "-m", "pytest", *PARALLEL, *options])
        case arguments:
            manage(arguments)


def manage(arguments: list[str]) -> None:
    # `qapu up` has no use for these, and would keep them in memory.
    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    try:
        execute_from_command_line(["qapu", *arguments])
    except OperationalError as error:
        if os.environ.get("DATABASE_URL"):
            raise LaunchError(f"cannot use the database in DATABASE_URL: {str(error).splitlines()[0]}") from None
        if "connection" in str(error):
            raise LaunchError(f"Qapu is not running in {Home.configured().path}; start it with `qapu up`.") from None
        raise
