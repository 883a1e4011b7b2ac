"""Makes, saves and sends the weekly digest."""

from collections.abc import Callable

from reclaimd.model import Caller
from reclaimd.notify.queue import notify
from reclaimd.plans.recording import record
from reclaimd.reports.digest.content import Digest, gather
from reclaimd.reports.digest.markdown import markdown_lines
from reclaimd.reports.digest.page import render_page
from reclaimd.reports.digest.summary import digest_message
from reclaimd.scan.scanning import Request, Scan, scan
from reclaimd.state.context import Context
from reclaimd.state.files import write_atomically
from reclaimd.state.history.plans import Origin


def publish(context: Context, caller: Caller, on_measure: Callable[[], None] = lambda: None) -> Digest:
    return save(context, scan(context, Request(origin=Origin.DIGEST, caller=caller), on_measure))


def save(context: Context, done: Scan) -> Digest:
    digest = gather(context, done, record(context, done))
    write_atomically(f"{digest.stem}.md", "\n".join(markdown_lines(digest)) + "\n")
    write_atomically(f"{digest.stem}.html", render_page(digest))
    return digest


def send_digest(context: Context) -> None:
    """Scan, save the digest, and notify."""
    notify(context, digest_message(publish(context, Caller())))
