"""Makes, saves and sends the weekly digest."""

from collections.abc import Callable

from reclaimd.model import Caller
from reclaimd.plans.recording import record
from reclaimd.reports.digest.content import Digest, compose
from reclaimd.reports.digest.markdown import markdown_lines
from reclaimd.reports.digest.page import render_page
from reclaimd.reports.digest.summary import digest_message
from reclaimd.reports.next_steps import Scanned
from reclaimd.scan.budget import with_budget
from reclaimd.scan.outlook import outlook_of
from reclaimd.scan.scanning import Request, Scan, scan
from reclaimd.service.notify.queue import notify
from reclaimd.service.tasks.budget import mark_as_told
from reclaimd.sources import SHARED
from reclaimd.state.context import Context
from reclaimd.state.files import write_atomically
from reclaimd.state.history.plans import Origin
from reclaimd.state.history.trends import read_trend
from reclaimd.units import DAY, WEEK


def publish(context: Context, caller: Caller, on_measure: Callable[[], None] = lambda: None) -> Digest:
    """Scan everything, and save the digest."""
    done = scan(context, Request(origin=Origin.DIGEST, caller=caller), on_measure)
    return save(context, with_budget(context, done))


def save(context: Context, done: Scan) -> Digest:
    """Record a whole scan, and write its digest as Markdown and as a web page."""
    plan = record(context, done)
    with context.state.history() as history:
        week, year = read_trend(history, done.at, WEEK, SHARED), read_trend(history, done.at, 365 * DAY, SHARED)
    digest = compose(context, Scanned(scan=done, outlook=outlook_of(context, done), plan=plan), week=week, year=year)
    write_atomically(f"{digest.stem}.md", "\n".join(markdown_lines(digest)) + "\n")
    write_atomically(f"{digest.stem}.html", render_page(digest))
    return digest


def send_digest(context: Context) -> None:
    """Scan, save the digest, and notify."""
    digest = publish(context, Caller())
    notify(context, digest_message(digest))
    mark_as_told(context, digest.budget)
