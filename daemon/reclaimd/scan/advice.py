"""Says what each large pile that reclaimd will not remove is, and what the user can do about it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.platforms import current_platform
from reclaimd.host.processes import DELETED, ProcessTable
from reclaimd.model import Advice, Classification, Judged, is_within
from reclaimd.ordering import group_by
from reclaimd.policy import is_kept_by_rule, is_kept_by_user
from reclaimd.scan.accounting import Entry, known_pile
from reclaimd.scan.other_homes import advise_on_home
from reclaimd.scan.runaways import RUNAWAY_SECONDS, runaways_in
from reclaimd.scan.scanning import Scan
from reclaimd.sources import source_named
from reclaimd.sources.base import TEMP_ROLE, Source, paths_of
from reclaimd.sources.kit.advice import TRIVIAL_BYTES, sizes_command
from reclaimd.state.context import Context
from reclaimd.units import format_size

_IN_MEMORY = "a tmpfs, so they use RAM or swap until they are removed or the machine restarts"


def gather_advice(context: Context, scan: Scan) -> list[Advice]:
    """Return the advice for what the scan selected, largest first. No byte is in two entries."""
    table = context.env.processes()
    by_id = cache(lambda: {item.id: item for item in scan.discovery.items})  # Most scans never need it.

    def is_kept(key: str | None) -> bool:
        return key is not None and is_kept_by_user(by_id()[key], by_id(), scan.rules)

    def must_stay(key: str | None) -> bool:
        return is_kept(key) or (key is not None and is_kept_by_rule(by_id()[key], by_id(), scan.rules, scan.at))

    from_sources = (each for each in _from_sources(scan) if not (each.deletes and must_stay(each.item)))
    specific = [*_runaways(scan, table, is_kept), *from_sources]
    homes = [advise_on_home(context, each) for each in scan.discovery.other_homes]
    advice = [*specific, *_in_memory(scan, specific), *_other(scan, [*specific, *homes])]
    if not scan.request.selection.kinds and not scan.request.selection.project:
        advice += _held_deleted(scan, table)
    large = [*filter(_is_worth_giving, advice), *homes]
    return sorted(large, key=lambda each: (-each.size_bytes, each.path or ""))


def _is_worth_giving(advice: Advice) -> bool:
    return advice.size_bytes >= TRIVIAL_BYTES or advice.removes is not None


def _runaways(scan: Scan, table: ProcessTable, is_kept: Callable[[str], bool]) -> Iterator[Advice]:
    since = scan.at - RUNAWAY_SECONDS
    for item, verdict in scan.judged:
        if item.last_activity > since and verdict.classification in (Classification.RECENT, Classification.RUNNING):
            in_use = verdict.classification is Classification.RUNNING
            yield from runaways_in(item, table, in_use=in_use, kept=is_kept(item.id))


def _from_sources(scan: Scan) -> list[Advice]:
    findings = scan.discovery.findings
    found = [each for name in scan.harnesses for each in findings[name].advice() if _is_worth_giving(each)]
    by_id = {each.item.id: each for each in scan.judged} if found else {}
    return [each for each in dict.fromkeys(found) if _is_selected(each, scan, by_id)]


def _is_selected(advice: Advice, scan: Scan, by_id: Mapping[str, Judged]) -> bool:
    selection, path = scan.request.selection, advice.path
    if advice.item:
        return advice.item in by_id and (advice.even_if_offered or not by_id[advice.item].verdict.is_candidate)
    if not selection.kinds and not selection.project:
        return True
    if path and selection.project and not selection.kinds and is_within(path, selection.project):
        return True
    return path is not None and any(is_within(path, item.path) for item, _verdict in scan.judged)


def _in_memory(scan: Scan, specific: Sequence[Advice]) -> Iterator[Advice]:
    for name in scan.harnesses:
        for root in filter(current_platform().is_in_memory, paths_of(scan.discovery.roots[name], TEMP_ROLE)):
            held = [
                (target.size_bytes, verdict.is_candidate)
                for item, verdict in scan.judged
                for target in item.targets
                if target.root == root
            ]
            total, offered = sum(size for size, _ in held), sum(size for size, is_offered in held if is_offered)
            apart = sum(each.size_bytes for each in specific if each.item and is_within(each.path or "", root))
            text = f"{source_named(name).label}'s scratchpads lie on {_IN_MEMORY}."
            text += f" This scan offers {format_size(offered)} of them." if offered else ""
            yield Advice(name, root, total - apart, text)


def _other(scan: Scan, specific: Sequence[Advice]) -> Iterator[Advice]:
    """Explain what belongs to no item: by the source's own words, or else as unknown."""
    for name, account in scan.accounts.items():
        if account.other_bytes < TRIVIAL_BYTES:
            continue
        source = source_named(name)
        for entries in group_by(account.top, partial(_pile_of, source)).values():
            path, total = max(entries, key=lambda entry: entry.size_bytes).path, 0
            for entry in entries:
                inside = (each for each in specific if not each.item and is_within(each.path or "", entry.path))
                total += entry.size_bytes - sum(each.size_bytes for each in inside)
            if total < TRIVIAL_BYTES:
                continue
            pile = known_pile(source, path)
            text = pile.text if pile else f"reclaimd does not know what {source.label} keeps here, and leaves it alone."
            command = sizes_command(path) if not pile and os.path.isdir(path) else None
            text += " This lists it by size:" if command else ""
            yield Advice(name, path, min(total, account.other_bytes), text, command)


def _pile_of(source: Source, entry: Entry) -> object:
    return known_pile(source, entry.path) or entry.path


def _held_deleted(scan: Scan, table: ProcessTable) -> Iterator[Advice]:
    """Find deleted files that are still open, and that were in a harness's store or are open in its program."""
    seen: set[tuple[int, int]] = set()
    for process in table.processes:
        if not any(path.endswith(DELETED) for path in process.open_paths):
            continue
        program = next(
            (name for name in scan.harnesses if process.is_program(*source_named(name).agent.programs)), None
        )
        held: defaultdict[str, list[Entry]] = defaultdict(list)
        for path, status, _writing in current_platform().open_files(process, only_deleted=True):
            # Anonymous and shared memory look like deleted files too.
            harness = _owner_of(path, scan) or (None if path.startswith(("/memfd:", "/dev/shm/.")) else program)
            if harness and not status.st_nlink and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                held[harness].append(Entry(path, status.st_blocks * BLOCK_BYTES))
        for harness, files in held.items():
            more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
            text = f"{process} still has this deleted file{more} open. Quit that program, and the space comes back."
            largest = max(files, key=lambda file: file.size_bytes)
            yield Advice(harness, largest.path, sum(file.size_bytes for file in files), text)


def _owner_of(path: str, scan: Scan) -> str | None:
    roots = ((name, root) for name in scan.harnesses for root in scan.discovery.roots[name] if root.owned)
    return next((name for name, root in roots if is_within(path, root.path)), None)
