"""What the launcher tells the person at the terminal."""

import sys


class LaunchError(Exception):
    """Something that the operator must mend. Its text is one line that says how."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
