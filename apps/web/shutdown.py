import asyncio
import signal
import threading
from collections.abc import Callable
from functools import cache
from types import FrameType


@cache
def call_on_signal(callback: Callable[[], None]) -> None:
    """Have the running loop call this once the server is told to stop.

    Granian waits for every response to end, and tells the application nothing until then. It sets its own handlers
    after it has imported the application, so this must be called from a request. They still run, since the loop learns
    of a signal through its wake-up descriptor.
    """
    if threading.current_thread() is not threading.main_thread():  # Only that thread gets signals.
        return
    loop = asyncio.get_running_loop()

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(callback)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
        signal.siginterrupt(number, False)  # as asyncio had it
