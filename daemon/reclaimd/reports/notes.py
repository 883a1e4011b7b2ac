"""Words the notes of a scan."""

from reclaimd.model import Note
from reclaimd.plans.documents import Document
from reclaimd.reports.terminal import label
from reclaimd.scan.sweeps import SWEEP
from reclaimd.sources.kit.advice import TRIVIAL_BYTES
from reclaimd.text import shorten_home


def is_trivial(note: Note) -> bool:
    return note.size_bytes is not None and note.size_bytes < TRIVIAL_BYTES


def note_sentence(note: Note, home: str, *, names_harness: bool) -> str:
    """Word a note, and end with the code by which `notify.mute` knows it."""
    name = f"{label(note.harness)}: " if names_harness and note.code != SWEEP else ""  # A sweep's text names it.
    return f"{name}{shorten_home(note.text, home)} [{note.code}]"


def note_document(note: Note) -> Document:
    return {"harness": note.harness, "code": note.code, "text": note.text}
