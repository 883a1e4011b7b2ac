"""A progress line on stderr, for work that takes long enough to wonder about."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.2


@contextmanager
def progress(activity: str) -> Iterator[Callable[[], None]]:
    """Show progress, unless a stream is piped. Yield a function to call for each path looked at."""
    if not (sys.stderr.isatty() and sys.stdout.isatty()):
        yield lambda: None
        return
    paths, done = 0, threading.Event()

    def advance() -> None:
        nonlocal paths
        paths += 1

    def draw() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console  # noqa: PLC0415 - Slow to import, and most work ends sooner.

        with Console(stderr=True).status(activity) as status:
            while not done.wait(_REDRAW_SECONDS):
                status.update(f"{activity}: {paths:,} places" if paths else activity)

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield advance
    finally:
        done.set()
        thread.join()
