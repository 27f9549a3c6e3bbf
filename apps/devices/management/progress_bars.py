from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar, where there is a terminal to show it. Gives the function that moves it on."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        yield partial(bars.advance, bars.add_task(title, total=total))
