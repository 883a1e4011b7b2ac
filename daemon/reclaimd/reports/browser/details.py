"""Writes the pane's text: what an entry is, and what is inside it. It builds `Text`, so nothing is read as markup."""

import os
from collections import Counter

from rich.text import Text

from reclaimd.reports.batches import LOSS_WORDS, Row
from reclaimd.reports.browser.columns import LOSS_STYLES
from reclaimd.reports.browser.listing import Folder, Listing
from reclaimd.reports.browser.offer import Contents
from reclaimd.reports.item import target_line
from reclaimd.reports.terminal import verdict_word
from reclaimd.text import count, plain, shorten_home
from reclaimd.units import format_date, format_size, spell_age

_ROWS_SHOWN, _REASONS_SHOWN, _PATHS_SHOWN = 20, 3, 20


def describe_folder(folder: Folder, listing: Listing, home: str) -> Text:
    lines = [Text.assemble((folder.name, "bold"), f"  {count(folder.items, 'item')}, {format_size(folder.size_bytes)}")]
    losses = {row.item.loss for row in folder.rows if row.line not in listing.kept}
    lines += [
        Text(f"Loss: {loss} ({words})", LOSS_STYLES[loss]) for loss, words in LOSS_WORDS.items() if loss in losses
    ]
    reasons = Counter(listing.kept[row.line].reason for row in folder.rows if row.line in listing.kept)
    for reason, number in reasons.most_common(_REASONS_SHOWN):
        lines.append(Text(f"Kept ({number:,}): {shorten_home(reason, home)}", "yellow"))
    for row in folder.rows[:_ROWS_SHOWN]:
        lines.append(Text.assemble(f"{format_size(row.size_bytes):>7}  {row.title}  ", (row.place, "dim")))
    return Text("\n").join(lines)


def describe_row(row: Row, listing: Listing, contents: Contents | None, home: str) -> Text:
    """Describe a row and its contents, which are None until they have been read."""
    item = row.item
    age = f"{format_date(max(each.last_activity for each in row.members))} ({spell_age(row.age_seconds)} ago)"
    subagents = count(len(row.members) - 1, "subagent") if len(row.members) > 1 else None
    facts = filter(None, (row.line, f"{row.harness} {item.kind}", subagents, age, row.place))
    lines = [Text(row.title, "bold"), Text("  ".join(facts), "dim")]
    if verdict := listing.kept.get(row.line):
        lines.append(Text(f"Kept, {verdict_word(verdict)}: {shorten_home(verdict.reason, home)}", "yellow"))
    if item.details.note:
        lines.append(Text(f"Note: {shorten_home(item.details.note, home)}", "yellow"))
    if contents is None:
        lines.append(Text("Reading…", "dim"))
    else:
        lines += [Text(f"Cannot read {shorten_home(problem, home)}", "red") for problem in contents.problems]
        lines += _turn_lines(row, contents) if contents.turns else _file_lines(row, contents, home)
    return Text("\n").join(lines)


def _turn_lines(row: Row, contents: Contents) -> list[Text]:
    lines = []
    for role, text in contents.turns:
        said = "\n".join(plain(line.expandtabs(4)) for line in text.strip().splitlines())
        name = (f"{plain(role).capitalize()}: ", "bold cyan" if role == "user" else "bold green")
        lines.append(Text.assemble("\n", name, said))
    if contents.is_cut:
        lines.append(Text(f"\nThe conversation continues. `reclaimd show {row.line}` has the last exchange.", "dim"))
    return lines


def _file_lines(row: Row, contents: Contents, home: str) -> list[Text]:
    targets = row.item.targets
    lines = [Text(shorten_home(target_line(target), home)) for target in targets[:_PATHS_SHOWN]]
    if len(targets) > _PATHS_SHOWN:
        lines.append(Text(f"and {len(targets) - _PATHS_SHOWN:,} more"))
    files = contents.largest_files
    if not files or [path for _size, path in files] == [target.path for target in targets]:
        return lines
    top = os.path.commonpath([os.path.dirname(path) for _size, path in files])
    largest = [Text(f"{format_size(size):>7}  {plain(os.path.relpath(path, top))}") for size, path in files]
    return [Text(f"Largest files in {shorten_home(top, home)}", "bold"), *largest, Text("\nPaths", "bold"), *lines]
