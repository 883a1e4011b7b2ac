"""Makes and saves a digest, and words it for a terminal, a script and a notification."""

from collections.abc import Callable

from reclaimd.history.plans import Origin
from reclaimd.model import Caller
from reclaimd.planning.context import Context
from reclaimd.planning.documents import Document
from reclaimd.planning.recording import record
from reclaimd.planning.scan import Request, Scan, scan
from reclaimd.planning.state import write_atomically
from reclaimd.reports.digest.content import Digest, gather
from reclaimd.reports.digest.markdown import markdown_lines
from reclaimd.reports.digest.page import render_page
from reclaimd.reports.history import format_change, removal_sentences, trend_document
from reclaimd.reports.notifications import Message
from reclaimd.text import short_path
from reclaimd.units import format_date, format_size


def publish(context: Context, caller: Caller, on_measure: Callable[[], None] = lambda: None) -> Digest:
    return save(context, scan(context, Request(origin=Origin.DIGEST, caller=caller), on_measure))


def save(context: Context, done: Scan) -> Digest:
    digest = gather(context, done, record(context, done))
    write_atomically(f"{digest.stem}.md", "\n".join(markdown_lines(digest)) + "\n")
    write_atomically(f"{digest.stem}.html", render_page(digest))
    return digest


def digest_lines(digest: Digest) -> list[str]:
    stem = short_path(digest.stem, digest.home)
    return [*markdown_lines(digest), "", f"Saved as {stem}.md", f"     and {stem}.html"]


def digest_document(digest: Digest) -> Document:
    return trend_document(digest.week) | {
        "summary": {"candidates": digest.candidates, "candidate_bytes": digest.reclaimable_bytes},
        "plan": digest.offer and {"id": digest.offer.plan, "file": digest.offer.file},
        "notes": [note._asdict() for note in (*digest.sweeps, *digest.notes)],
        "files": [f"{digest.stem}.md", f"{digest.stem}.html"],
    }


def digest_message(digest: Digest) -> Message:
    figures = [digest.headline, digest.verdict]
    if offer := digest.offer:
        figures.append(f"Until {format_date(offer.expires)}: reclaimd approve {offer.plan}")
    figures += [*removal_sentences(digest.week), *(note.text for note in digest.sweeps)]
    details = []
    for project in digest.week.growing[:1]:
        details.append(f"Grew most: {short_path(project.name, digest.home)}, {format_change(project.change_bytes)}")
    details += [f"Largest reclaimable: {title}, {size}" for title, *_rest, size in digest.largest[:1]]
    details.append(f"{short_path(digest.stem, digest.home)}.html")
    reclaimable = format_size(digest.reclaimable_bytes) if digest.candidates else "nothing"
    return Message(f"reclaimd digest: {reclaimable} reclaimable", "\n".join(figures + details), "\n".join(figures))
