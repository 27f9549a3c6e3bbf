import argparse

SCENARIOS = ["networks", "storm", "upload", "frozen"]


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("qapu bench", description="Measure speed and size, on servers of its own.")
    parser.add_argument("--json", action="store_true", help="print the figures as one line of JSON")
    parser.add_argument("--devices", type=int, default=1000, help="each sends a full day, 144 packets (default 1000)")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--field", action="store_true", help="instead: bad networks, and stops under stress")
    instead.add_argument("--growth", choices=["devices", "history"], help="instead: the cost of ten times as much")
    instead.add_argument("--soak", type=int, metavar="MINUTES", help="instead: memory under a steady load")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, help="with --field: just these of its scenarios")
    given = parser.parse_args(arguments)
    if given.only and not given.field:
        parser.error("--only needs --field")
    if not 1 <= given.devices <= 100_000 or given.soak not in (None, *range(1, 1441)):
        parser.error("--devices must be from 1 to 100000, and --soak from 1 to 1440")
    return given
