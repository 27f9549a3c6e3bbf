"""A supervisord that loads Qapu once, and runs each Python process in a fork of itself, without starting Python anew.

The processes share the memory of the loaded code, and start at once. They are still supervisord's own children, so it
restarts, signals and logs them as it does any other program.
"""

import atexit
import gc
import os
import runpy
import signal
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

from setproctitle import setproctitle
from supervisor import supervisord
from supervisor.options import ServerOptions

from qapu_project.launcher.preloading import preload

SUPERVISORS_SIGNALS = (signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP, signal.SIGCHLD, signal.SIGUSR2)


class ForkingOptions(ServerOptions):
    def execve(self, filename: str, argv: list[str], env: dict[str, str]) -> None:
        """supervisord calls this in a new child, once that has its own process group, log and user."""
        match argv:
            case ["nice", "-n", niceness, sys.executable, "-m", *command]:
                os.nice(int(niceness))
                _become(command, env)
            case [sys.executable, "-m", *command]:
                _become(command, env)
            case _:
                super().execve(filename, argv, env)


def _become(command: list[str], environment: dict[str, str]) -> NoReturn:
    """Do what `python -m` would do with the command."""
    for number in SUPERVISORS_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # This also keeps supervisord's files from being collected, which would close descriptors that have a new use.
    gc.freeze()
    setproctitle(" ".join(["python", "-m", *command]))  # It finds its space by the environment, so it goes first.
    os.environ.update(environment)
    sys.argv = command
    status = _run_module(command[0])
    # An ordinary exit would return into supervisord's code, which takes it for a failure to start the program.
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def _run_module(name: str) -> int:
    """Return the exit status."""
    try:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return request.code or 0
        print(request.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def main() -> None:
    try:
        preload()
    except Exception:
        traceback.print_exc(file=sys.stdout)  # Only this stream goes to the log.
        sys.exit(1)
    options = ForkingOptions()
    options.realize(sys.argv[1:])
    options.first = True
    options.test = False
    supervisord.go(options)


if __name__ == "__main__":
    main()
