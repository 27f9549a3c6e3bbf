"""`qapu bench` starts a scratch Qapu, and runs the measurements in a process that has its settings."""

import argparse

from qapu_project.launcher import stack
from qapu_stress import scratch

SCENARIOS = ["networks", "storm", "upload", "frozen", "reads", "season", "streams"]


def main(arguments: list[str]) -> None:
    parse(arguments)
    with scratch.running(DJANGO_SETTINGS_MODULE="qapu_stress.benchmark.settings") as qapu:
        stack.run_python(qapu.environment, "qapu_stress.benchmark", *arguments)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("qapu bench", description="Measure speed and size, on servers of its own.")
    parser.add_argument("--json", action="store_true", help="print the figures as one line of JSON")
    parser.add_argument("--devices", type=int, default=1000, help="each sends a full day, 144 packets (default 1000)")
    parser.add_argument("--days", type=int, default=365, help="of history, for the charts and compaction (default 365)")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--field", action="store_true", help="instead: bad networks, stops under stress, streams")
    instead.add_argument("--growth", choices=["devices", "history"], help="instead: the cost of ten times as much")
    instead.add_argument("--soak", type=int, metavar="MINUTES", help="instead: memory under a steady load")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, help="with --field: just these of its scenarios")
    options = parser.parse_args(arguments)
    if options.only and not options.field:
        parser.error("--only needs --field")
    if not 1 <= options.devices <= 100_000 or options.soak not in (None, *range(1, 1441)):
        parser.error("--devices must be from 1 to 100000, and --soak from 1 to 1440")
    if not 2 <= options.days <= 400:
        parser.error("--days must be from 2 to 400")
    return options
