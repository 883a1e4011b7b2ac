"""Reads a directory in which each running process of a harness names its session."""

import re
from collections.abc import Iterator

from reclaimd.host.presence import names_in
from reclaimd.host.processes import ProcessTable
from reclaimd.host.records import Record, read_document, text_at
from reclaimd.sources.base import unreadable


def read_registry(directory: str, names: re.Pattern[str], table: ProcessTable) -> Iterator[tuple[str, int, Record]]:
    """Yield the path, pid and content of each record with a `sessionId`. The first group of `names` is the pid.

    Raises OSError or ValueError if what cannot be read could hide a running session.
    """
    for match in filter(None, map(names.fullmatch, sorted(names_in(directory)))):
        path, pid = f"{directory}/{match[0]}", int(match[1])
        try:
            record = read_document(path)
            if text_at(record, "sessionId") is None:
                raise ValueError("it names no session")
        except FileNotFoundError:
            continue
        except (OSError, ValueError) as error:
            # A crash leaves a broken record. One that cannot be opened may be a container's, with a pid unseen here.
            if isinstance(error, OSError) or table.find(pid):
                raise ValueError(unreadable(path, error).reason) from None
            continue
        yield path, pid, record
