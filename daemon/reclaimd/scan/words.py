"""Matches the words that a user types to find an item."""

from collections.abc import Sequence
from typing import NamedTuple

from reclaimd.errors import ReclaimdError
from reclaimd.model import Item
from reclaimd.sources import source_named
from reclaimd.text import count, one_line

_MATCHES_SHOWN = 5


class Searchable(NamedTuple):
    """What words are looked for in, case-folded. The view keeps it from one key to the next."""

    text: str
    project: str

    def has_words(self, words: Sequence[str]) -> bool:
        """Look for case-folded words. Only one that starts with / can match the home, which most projects share."""
        return all(word in self.text or (word.startswith("/") and word in self.project) for word in words)


def searchable(item: Item, home: str) -> Searchable:
    """Gather an item's title, its project and its harness's names."""
    project = item.project or ""
    short = f"~{project.removeprefix(home)}" if f"{project}/".startswith(f"{home}/") else project
    text = "\n".join((item.title, short, item.harness, source_named(item.harness).label))
    return Searchable(text.casefold(), project.casefold())


def ambiguous_start(typed: str, matches: Sequence[tuple[str, str]]) -> ReclaimdError:
    """Make the error for the start of an id that several items have. `matches` are their ids and titles."""
    heading = f'"{one_line(typed, 60)}" starts the ids of {count(len(matches), "item")}, such as:'
    lines = [f"  {key}  {one_line(title, 62)}" for key, title in matches[:_MATCHES_SHOWN]]
    return ReclaimdError("\n".join([heading, *lines, "Nothing was changed."]), remedy="Type more of the id.")
