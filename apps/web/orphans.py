import multiprocessing
import os
import signal
import threading


def exit_with_parent() -> None:
    """A worker whose granian was killed would otherwise share the port with the next granian's workers for ever."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
