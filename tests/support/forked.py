"""A program for supervisord to run. It reports the state that it finds itself in, and ends as its argument says."""

import atexit
import json
import logging
import os
import signal
import sys

import django
from granian.log import LogLevels, configure_logging

atexit.register(print, "exit handlers ran")
report = {
    "arguments": sys.argv[1:],
    "has_qapu": "apps.pipeline.tasks" in sys.modules,
    "niceness": os.nice(0),
    "dies_of_sigterm": signal.getsignal(signal.SIGTERM) is signal.SIG_DFL,
}
print(json.dumps(report))
if sys.argv[1] == "crash":
    raise OSError("a crash")
configure_logging(LogLevels.warning)  # A web worker does these two things.
django.setup()
logging.getLogger("apps").warning("Bearer a-secret-token")
sys.exit("a refusal")
