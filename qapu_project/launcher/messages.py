"""The launcher's messages to the terminal."""

import sys


class LaunchError(Exception):
    """A problem that the operator must fix. Its text is one line that says how."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
