"""The keys of a receipt. It is stored as JSON and read by scripts, so none may be renamed or removed."""

from typing import NotRequired, TypedDict

from reclaimd.kinds import Kind


class PlanName(TypedDict):
    id: str
    file: str


class Summary(TypedDict):
    candidates: int
    skipped: int
    deleted: int
    errors: int
    bytes: int
    candidate_bytes: int
    freed_bytes: int
    free_space_change_bytes: NotRequired[int | None]  # As measured. Unknown after a crash, and in release 0.1.0.
    freed_bytes_by_harness: dict[str, int]
    archive_bytes: int
    free_in_databases_bytes: int


class FailedPath(TypedDict):
    path: str
    error: str


class Directory(TypedDict):
    path: str
    state: str  # A `Fate`.


class Rows(TypedDict):
    path: str
    count: int
    state: str  # A `Fate`.


class ReceiptItem(TypedDict):
    id: str
    category: str
    harness: str
    kind: Kind
    loss: NotRequired[str]  # Not in a receipt of release 0.1.0.
    session: str | None
    parent: str | None
    project: str | None
    title: str
    classification: str
    reason: str
    note: str | None
    flags: list[str]
    path: str
    paths: list[str]
    directories: list[Directory]
    rows: list[Rows]
    compressed: NotRequired[list[Directory]]  # Not in a receipt of release 0.1.0. "removed" means that it was done.
    age_seconds: int
    bytes: int
    outcome: str  # An `Outcome`.
    removed: list[str]
    missing: list[str]
    not_attempted: list[str]
    failed: list[FailedPath]
    freed_bytes: int
    archive: str | None
    remedy: str | None
    usage_not_kept: NotRequired[str | None]  # Why its token counts were lost. Not in a receipt of release 0.1.0.


class Database(TypedDict):
    harness: str
    path: str
    freed_bytes: int
    free_inside_bytes: int
    not_compacted: str | None  # Why not.


class Receipt(TypedDict):
    format: int
    host: NotRequired[str]  # Not in a receipt of release 0.1.0.
    mode: str
    repo: str | None
    older_than_seconds: int | None
    plan: PlanName
    summary: Summary
    items: list[ReceiptItem]
    result: str  # "complete" or "partial".
    at: float
    databases: list[Database]
    notes: list[str]
