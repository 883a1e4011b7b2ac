"""A thread for each duty, so that a slow one holds up no other."""

import threading
from collections.abc import Callable


class Worker(threading.Thread):
    """Does its duty each time it is woken. A duty may return the seconds after which to do it again unasked."""

    def __init__(self, duty: Callable[[], float | None], alarm: threading.Event | None = None) -> None:
        super().__init__(daemon=True)
        self._duty, self._alarm, self._ending = duty, alarm or threading.Event(), False

    def run(self) -> None:
        again = None
        while True:
            self._alarm.wait(again)
            self._alarm.clear()
            if self._ending:
                return
            again = self._duty()

    def wake(self) -> None:
        self._alarm.set()

    def end(self) -> None:
        self._ending = True
        self.wake()
