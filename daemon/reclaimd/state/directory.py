"""reclaimd's own files and locks."""

import contextlib
import json
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reclaimd.errors import UsageError
from reclaimd.state.files import file_lock
from reclaimd.state.history.opening import open_history
from reclaimd.state.history.plans import find_plan, find_receipt
from reclaimd.state.history.store import History
from reclaimd.state.reserve import Step, drawing_on_reserve, is_lack_of_room

FOLDERS = ("plans", "inbox", "rejected", "receipts", "digests")


@dataclass(frozen=True, slots=True)
class State:
    directory: str

    @property
    def inbox(self) -> str:
        return f"{self.directory}/inbox"

    @property
    def rejected(self) -> str:
        return f"{self.directory}/rejected"

    @property
    def digests(self) -> str:
        return f"{self.directory}/digests"

    @property
    def index_file(self) -> str:
        return f"{self.directory}/index.db"

    def plan_file(self, plan: str) -> str:
        return f"{self.directory}/plans/{plan}.toml"

    def receipt_file(self, plan: str) -> str:
        return f"{self.directory}/receipts/{plan}.json"

    def receipt(self, plan: str) -> Any:
        """Return a plan's receipt, or None. If the plan was lost with a damaged history, read the receipt's file."""
        with self.history() as history:
            if find_plan(history, plan):
                return find_receipt(history, plan)
        with contextlib.suppress(OSError, ValueError), open(self.receipt_file(os.path.basename(plan)), "rb") as file:
            return json.load(file)
        return None

    def prepare(self) -> None:
        os.makedirs(self.directory, mode=0o700, exist_ok=True)
        # Whoever can write to the inbox can approve, and the history contains titles.
        if (mode := os.stat(self.directory).st_mode) & stat.S_ISVTX:
            raise UsageError(
                f"the state directory {self.directory} is shared by all users. Nothing was changed.",
                remedy="Set state_dir to a directory of reclaimd's own inside it.",
            )
        if mode & 0o077:
            os.chmod(self.directory, 0o700)
        for name in FOLDERS:
            os.makedirs(f"{self.directory}/{name}", mode=0o700, exist_ok=True)

    @contextlib.contextmanager
    def history(self) -> Iterator[History]:
        self.prepare()
        with open_history(f"{self.directory}/history.db") as history:
            yield history

    def room(self, step: Step) -> contextlib.AbstractContextManager[None]:
        """Release some of the reserve for the block, so that it works on a full disk."""
        with contextlib.suppress(OSError):
            self.prepare()
        return drawing_on_reserve(self.directory, step)

    def lock(self, name: str, *, patience_seconds: float = 0.0) -> contextlib.AbstractContextManager[bool]:
        self.prepare()
        path = f"{self.directory}/{name}.lock"
        try:
            open(path, "ab").close()
        except OSError as error:
            if not is_lack_of_room(error):
                raise
            with self.room(Step.APPLY):  # XFS makes no file, even an empty one, without room for a batch of inodes.
                open(path, "ab").close()
        return file_lock(path, patience_seconds)

    def is_locked(self, name: str) -> bool:
        with self.lock(name) as free:
            return not free

    def service_is_running(self) -> bool:
        return self.is_locked("service")
