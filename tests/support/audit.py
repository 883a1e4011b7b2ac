"""Shows a test every file and directory that this process opens."""

import os
import sys
from contextlib import contextmanager
from functools import cache

_listeners = []


@contextmanager
def on_open(listener):
    """Call `listener(path, flags, module)` for each, with the name of the module that asked."""
    _add_hook()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@cache  # A hook cannot be removed, so there is only one.
def _add_hook():
    def hook(event, arguments):
        if _listeners and event in ("open", "os.listdir", "os.scandir") and isinstance(arguments[0], str | os.PathLike):
            flags, module = arguments[2] if event == "open" else 0, sys._getframe(1).f_globals.get("__name__", "")
            for listener in _listeners:
                listener(os.fspath(arguments[0]), flags, module)

    sys.addaudithook(hook)
