"""Words a digest for a terminal, a script and a notification."""

from reclaimd.plans.documents import Document
from reclaimd.reports.budget import budget_document
from reclaimd.reports.digest.content import Digest
from reclaimd.reports.digest.markdown import markdown_lines
from reclaimd.reports.history import format_change, removal_sentences, trend_document
from reclaimd.reports.messages import Message
from reclaimd.reports.notes import note_document
from reclaimd.text import shorten_home
from reclaimd.units import format_date, format_size


def digest_lines(digest: Digest) -> list[str]:
    stem = shorten_home(digest.stem, digest.home)
    return [*markdown_lines(digest, for_terminal=True), "", f"Saved as {stem}.md", f"     and {stem}.html"]


def digest_document(digest: Digest) -> Document:
    return trend_document(digest.week) | {
        "summary": {"candidates": digest.candidates, "candidate_bytes": digest.reclaimable_bytes},
        "plan": digest.offer and {"id": digest.offer.plan, "file": digest.offer.file},
        "budget": digest.budget and budget_document(digest.budget),
        "notes": [note_document(note) for note in (*digest.sweeps, *digest.notes)],
        "advice": digest.advice_documents,
        "files": [f"{digest.stem}.md", f"{digest.stem}.html"],
    }


def digest_message(digest: Digest) -> Message:
    figures = [digest.headline, digest.verdict, *digest.budget_sentences]
    for way in digest.ways:
        figures += [
            f"{format_size(way.size_bytes)} {way.label}: {way.what}",
            *([f"  {way.command}"] if way.command else []),
        ]
    if offer := digest.offer:
        figures.append(f"The plan is valid until {format_date(offer.expires)}.")
    figures += [*removal_sentences(digest.week), *(note.text for note in digest.sweeps)]
    details = []
    for project in digest.week.growing[:1]:
        details.append(f"Grew most: {shorten_home(project.name, digest.home)}, {format_change(project.change_bytes)}")
    details += [f"Largest reclaimable: {title}, {size}" for title, *_rest, size in digest.largest[:1]]
    details.append(f"{shorten_home(digest.stem, digest.home)}.html")
    reclaimable = format_size(digest.reclaimable_bytes) if digest.candidates else "nothing"
    return Message(f"reclaimd digest: {reclaimable} reclaimable", "\n".join(figures + details), "\n".join(figures))
