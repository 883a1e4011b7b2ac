"""The picker of `approve`: whole batches first, then single items."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import questionary
from prompt_toolkit.key_binding import KeyBindings, merge_key_bindings
from prompt_toolkit.output import create_output
from questionary import Choice, Question

from reclaimd.reports.batches import Row, batch_label, batches_of, row_label, tally
from reclaimd.text import one_line

# The library redraws every choice at each key, so a long list is offered a page at a time.
PAGE_ROWS = 200
_KEYS = "\n  space: tick   a: all   enter: go on   n: none, and quit"
_MARGIN_COLUMNS = 6
# Ticks show in the circle, and the library's own highlight of whole lines hides the pointer.
_STYLE = questionary.Style([("selected", "noreverse fg:ansigreen"), ("instruction", "fg:ansibrightblack")])


def pick(rows: Sequence[Row]) -> set[str]:
    """The lines to delete. Empty after `n`, Ctrl-C or the end of input."""
    try:
        return _Picker(rows).run()
    except (KeyboardInterrupt, EOFError):
        return set()


class _Picker:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows, self._batches = rows, batches_of(rows)
        self._ticked: set[str] = set()
        self._listed, self._next = rows, 0  # What is being paged through, and where its next page starts.

    def run(self) -> set[str]:
        self._tick_batches()
        while step := self._choose_step():
            step()
        return self._ticked

    def _choose_step(self) -> Callable[[], None] | None:
        steps: dict[str, Callable[[], None] | None] = {}
        if self._ticked:
            steps["Preview, then confirm"] = None
        if 0 < self._next < len(self._listed):
            steps[f"Next page, from {self._next + 1:,} of {len(self._listed):,}"] = self._tick_page
        steps["Tick single items, largest first"] = lambda: self._browse(self._rows)
        steps["Search by title, project, harness or kind"] = self._search
        steps["Tick batches again"] = self._tick_batches
        ticked = ", ".join(tally([row for row in self._rows if row.line in self._ticked]))
        keys = "\n  enter: choose   n: none, and quit"
        return steps[_ask(questionary.select, f"Ticked: {ticked}.", list(steps), instruction=keys)]

    def _tick_batches(self) -> None:
        whole = {name for name, rows in self._batches.items() if all(row.line in self._ticked for row in rows)}
        choices = [
            Choice(batch_label(name, rows, _columns()), name, checked=name in whole)
            for name, rows in self._batches.items()
        ]
        message = "Tick the batches to delete. Single items come next."
        # A batch that was not touched keeps the single ticks in it.
        for name in whole.symmetric_difference(_ask(questionary.checkbox, message, choices, instruction=_KEYS)):
            lines = {row.line for row in self._batches[name]}
            self._ticked = self._ticked - lines if name in whole else self._ticked | lines

    def _search(self) -> None:
        words = questionary.text("Search for:", **_options()).unsafe_ask()
        if found := [row for row in self._rows if row.matches(words)]:
            self._browse(found)
        else:
            print(f'Nothing matches "{one_line(words, 40)}".', file=sys.stderr)

    def _browse(self, rows: Sequence[Row]) -> None:
        self._listed, self._next = rows, 0
        self._tick_page()

    def _tick_page(self) -> None:
        page = self._listed[self._next : self._next + PAGE_ROWS]
        choices = [Choice(row_label(row, _columns()), row.line, checked=row.line in self._ticked) for row in page]
        message = f"Tick what to delete: {self._next + 1:,} to {self._next + len(page):,} of {len(self._listed):,}."
        ticked = _ask(questionary.checkbox, message, choices, instruction=_KEYS)
        self._ticked = self._ticked.difference(row.line for row in page).union(ticked)
        self._next += len(page)


def _ask(prompt: Callable[..., Question], message: str, choices: Sequence[object], *, instruction: str) -> Any:
    question = prompt(message, choices, instruction=instruction, **_options())
    application, keys = question.application, KeyBindings()
    for key in ("n", "N", "q", "c-d"):
        keys.add(key, eager=True)(lambda event: event.app.exit(exception=KeyboardInterrupt))
    application.key_bindings = merge_key_bindings([*filter(None, [application.key_bindings]), keys])
    return question.unsafe_ask()


def _options() -> dict[str, Any]:
    return {"style": _STYLE, "output": create_output(sys.stderr), "erase_when_done": True}


def _columns() -> int:
    return (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - _MARGIN_COLUMNS
