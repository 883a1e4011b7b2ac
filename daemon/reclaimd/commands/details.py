"""Gathers what `show` says about one item, beyond what a scan knows."""

import glob
import shlex
from contextlib import suppress

from reclaimd.archives.format import archive_directory, read_index
from reclaimd.kinds import KINDS
from reclaimd.model import Item, Judged
from reclaimd.reports.item import Details
from reclaimd.sources.kit.conversation import read_last_exchange
from reclaimd.sources.kit.resuming import resume_command
from reclaimd.state.context import Context


def read_details(context: Context, judged: Judged) -> Details:
    item, verdict = judged
    exchange, problems = read_last_exchange(item)
    is_archive = KINDS[item.kind].is_archive
    return Details(
        item=item,
        verdict=verdict,
        last_exchange=exchange,
        unread=problems,
        resume=resume_command(item, context.env),
        archive=item.path if is_archive else _newest_archive(context, item),
        restore=_restore_command(item) if is_archive else None,
    )


def _newest_archive(context: Context, item: Item) -> str | None:
    """Find the item's newest archive. Names start with the plan's date, so they sort by age."""
    return max(glob.glob(f"{glob.escape(archive_directory(context.env))}/*-{item.id}.tar.zst"), default=None)


def _restore_command(archive: Item) -> str | None:
    with suppress(OSError, ValueError):
        index = read_index(archive.path)
        return shlex.join(["reclaimd", "restore", index.item, "--plan", index.plan])
    return None
