"""Runs `approve` or `browse` in this process, with Textual's pilot at the keys."""

import asyncio
import io
import re
import sys
import time

import pytest
from textual.app import App
from textual.events import Key

from reclaimd.cli import approve, browse
from reclaimd.reports.browser.app import Browser


class User:
    def __init__(self, pilot):
        self.pilot = pilot

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.pilot.app.screen._compositor.render_strips())

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type_at_once(self, text):
        """As over a slow connection: every key is there before the first has acted."""
        for character in text:
            name = {"/": "slash", " ": "space", "\r": "enter", "?": "question_mark"}.get(character, character)
            self.pilot.app.post_message(Key(name, character if character.isprintable() else None))
        await self.pilot.pause()

    async def find(self, words):
        await self.type_at_once(f"/{words}\r")
        await self.see(f'matching "{words}"')

    async def see(self, *texts, pressing=None):
        await self.until(lambda: all(text in self.screen for text in texts), f"{texts} never appeared", pressing)

    async def see_line(self, pattern):
        await self.until(lambda: re.search(pattern, self.screen, re.MULTILINE), f"no line matched {pattern}")

    async def until(self, condition, failure, pressing=None):
        """Wait for a condition. The limit only ends a test that would hang."""
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, f"{failure}:\n{self.screen}"
            await (self.press(pressing) if pressing else asyncio.sleep(0.02))


def run_with(world, steps, *arguments, answers="", size=(80, 24)):
    """Run a command. `steps` is given a `User` and must end the view. `answers` are typed after the preview."""
    failures, opened = [], []

    async def drive(pilot):
        opened.append(True)
        try:
            # The total is drawn before the list knows its width. Until then, its heading and names are cut.
            await User(pilot).see("Ticked:", " Batch ")
            await steps(User(pilot))
            await User(pilot).until(lambda: pilot.app._exit, "the view is still open")
        except Exception as error:
            failures.append(error)
            pilot.app.exit()

    async def run_async(app, **_options):
        result = await App.run_async(app, headless=True, size=size, auto_pilot=drive)
        failures.extend(filter(None, [app._exception]))
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Browser, "run_async", run_async)
        patch.setattr(sys, "stdin", io.StringIO(answers))
        for module in (approve, browse):
            patch.setattr(module, "at_terminal", lambda: True)
        run = world.run(*arguments)
    for failure in failures:
        raise failure
    assert opened, run.err
    return run
