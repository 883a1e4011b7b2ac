"""A scan, for people and for scripts."""

from reclaimd.plans.documents import Document, item_documents, report_document
from reclaimd.plans.manifest import Manifest
from reclaimd.reports.budget import budget_document
from reclaimd.reports.free_space import free_space_document
from reclaimd.reports.harness_tables import harness_table_lines
from reclaimd.reports.layout import Page
from reclaimd.reports.next_steps import Scanned
from reclaimd.reports.notes import note_document
from reclaimd.reports.overview import overview_lines
from reclaimd.reports.terminal import PIPE_COLUMNS, print_styled, terminal
from reclaimd.reports.totals import Totals, harness_totals
from reclaimd.reports.ways import wider_advice
from reclaimd.scan.outlook import Outlook
from reclaimd.scan.scanning import Scan
from reclaimd.sources import SHARED
from reclaimd.state.context import Context

_SCREEN_COLUMNS = 80


def print_scan(context: Context, scanned: Scanned, *, verbose: bool, include_skipped: bool) -> None:
    """Print a scan on one screen, or with a table for each harness."""
    out, columns = terminal(), context.env.variables.get("COLUMNS", "")
    has_tables = verbose or include_skipped or len(scanned.scan.request.selection.harnesses) == 1
    if out or (columns.isascii() and columns.isdigit() and int(columns)):
        page = Page(out.width if out else int(columns), wraps=True)
    else:
        page = Page(PIPE_COLUMNS if has_tables else _SCREEN_COLUMNS, wraps=False)
    if has_tables:
        print_styled(out, harness_table_lines(context, scanned, page, include_skipped=include_skipped))
    else:
        print_styled(out, overview_lines(context, scanned, page))


def scanned_document(context: Context, scanned: Scanned) -> Document:
    """Return the JSON of `reclaimd scan`."""
    document = scan_document(context, scanned.scan, scanned.plan)
    document["advice"] = advice_documents(scanned.scan, scanned.outlook)
    document["disks"] = [
        {"mount": disk.mount, "free_bytes": disk.free_bytes, "candidate_bytes": size_bytes}
        for disk, size_bytes in scanned.outlook.by_disk
    ]
    if standing := scanned.scan.budget:
        youngest = {kind: int(age) for kind, age in standing.youngest_seconds.items()}
        document["budget"] = budget_document(standing) | {"reached": standing.reached, "youngest_seconds": youngest}
    return document | ({"free": free_space_document(scanned.free_space)} if scanned.free_space else {})


def advice_documents(scan: Scan, outlook: Outlook) -> list[Document]:
    advice = [*outlook.advice, *wider_advice(scan, outlook)]
    return [
        {
            "harness": each.harness,
            "path": each.path,
            "bytes": each.size_bytes,
            "text": each.text,
            "command": each.command,
        }
        for each in sorted(advice, key=lambda each: -each.size_bytes)
    ]


def scan_document(context: Context, scan: Scan, plan: Manifest | None) -> Document:
    document = report_document(
        context,
        mode="dry-run",
        caller=scan.request.caller,
        older_than_seconds=scan.request.older_than_seconds,
        plan=plan,
        items=item_documents(context, scan.lines, scan.at),
        errors=sum(line.verdict.failed_read for line in scan.lines),
        sizes=scan.sizes,
    )
    document["summary"]["bytes"] += sum(scan.waiting_sizes.values())
    totals = harness_totals(scan)
    harnesses = [_harness_document(scan, name, totals[name]) for name in scan.harnesses if name in totals]
    return document | {"harnesses": harnesses, "notes": list(map(note_document, scan.notes))}


def _harness_document(scan: Scan, name: str, totals: Totals) -> Document:
    account = scan.accounts.get(name)
    return {
        "harness": name,
        "shared": name in SHARED,
        "roots": list(dict.fromkeys(root.path for root in scan.discovery.roots[name] if root.owned)),
        "candidate_bytes": totals.candidate_bytes,
        "kept_bytes": totals.kept_bytes,
        "other_bytes": account and account.other_bytes,
        "elsewhere_bytes": account and sum(account.elsewhere.values()),
        "largest_other": account and [{"path": path, "bytes": size} for path, size in account.largest],
    }
