"""Makes SIGTERM and SIGHUP end a command as cleanly as Ctrl-C does."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def interrupt_on_signals() -> list[int]:
    """Raise KeyboardInterrupt at the first stop signal. Returns the list to which each signal's number is added.

    Later signals raise nothing, so they cannot cut the cleanup short. A closing terminal often sends two.
    """
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            _raise_interrupt(number)

    for number in _stop_signals():
        signal.signal(number, interrupt)
    return received


def _raise_interrupt(number: int) -> None:
    """Raise KeyboardInterrupt. In the view's event loop, do it between two callbacks, or the terminal stays raw."""
    if asyncio := sys.modules.get("asyncio"):
        with suppress(RuntimeError, AttributeError):  # No loop is running, or asyncio is still being imported.
            asyncio.get_running_loop().call_soon_threadsafe(signal.default_int_handler, number, None)
            return
    raise KeyboardInterrupt


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Turn the stop signals into a flag, so that work ends between two items, with a receipt."""
    with _collecting_signals() as received:
        yield lambda: bool(received)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay the stop signals until the block has ended."""
    received: list[int] = []
    try:
        with _collecting_signals() as received:
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _collecting_signals() -> Iterator[list[int]]:
    received: list[int] = []
    before = {number: signal.signal(number, lambda got, _frame: received.append(got)) for number in _stop_signals()}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _stop_signals() -> list[signal.Signals]:
    """List the signals that end a command. One that is ignored, as under `nohup`, stays ignored."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
