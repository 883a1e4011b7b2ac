"""Runs the full-screen view in this terminal."""

import asyncio
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from reclaimd.reports.browser.app import Browser
from reclaimd.reports.browser.offer import Offer

_STDOUT, _STDERR = 1, 2
_USUAL_GC_THRESHOLD = 700


def pick(offer: Offer) -> set[str]:
    """Return the ticked lines. There are none if the user left, or a signal ended the view."""
    browser = Browser(offer)
    try:
        with _stdout_on_terminal(), _collecting_garbage():
            # Without the mouse, the terminal's own selection can copy an id or a path.
            return asyncio.run(browser.run_async(mouse=False)) or set()
    except KeyboardInterrupt:
        return set()


@contextmanager
def _stdout_on_terminal() -> Iterator[None]:
    """Point stdout at the terminal. Textual takes its size from stdout, which may be a pipe for the receipt."""
    sys.stdout.flush()
    saved = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        yield
    finally:
        os.dup2(saved, _STDOUT)
        os.close(saved)


@contextmanager
def _collecting_garbage() -> Iterator[None]:
    """Collect garbage at the usual pace, since drawing leaves cycles. Existing objects are skipped, for speed."""
    before = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(_USUAL_GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*before)
        gc.unfreeze()
