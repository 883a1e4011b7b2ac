import errno
import threading

import pytest
from watchdog.events import EventsLostEvent

from reclaimd.service.watchers import Watchers
from support.world import wait_for


class Watching:
    def __init__(self, root, **options):
        self.root, self.changed = root, threading.Event()
        self.watchers = Watchers(self.changed.set, **options)

    def refresh(self):
        """Returns whether there was a change since the last call."""
        self.watchers.refresh([str(self.root)])
        changed = self.changed.is_set()
        self.changed.clear()
        return changed

    def hears(self):
        self.changed.clear()
        (self.root / "new-session").touch()
        return self.changed.wait(60)


@pytest.fixture
def watching(world):
    watching = Watching(world.home / "store")
    yield watching
    watching.watchers.stop()


def test_a_root_that_is_created_later(watching):
    assert not watching.refresh()
    watching.root.mkdir()
    assert watching.refresh()
    assert watching.hears()


def test_a_root_that_is_removed_and_made_again(watching):
    watching.root.mkdir()
    watching.refresh()
    watching.root.rmdir()
    watching.root.mkdir()
    wait_for(lambda: not any(each.is_alive() for each in watching.watchers._observer.emitters))
    assert watching.refresh()
    assert watching.hears()


def test_a_root_that_is_moved_away_and_replaced(watching):
    watching.root.mkdir()
    watching.refresh()
    watching.root.rename(watching.root.with_name("old"))
    watching.root.mkdir()
    assert watching.refresh()
    assert watching.hears()


def test_a_link_that_is_pointed_elsewhere(watching):
    for name in ("first", "second"):
        watching.root.with_name(name).mkdir()
        watching.root.unlink(missing_ok=True)
        watching.root.symlink_to(name)
        watching.refresh()
        assert watching.hears()
    assert watching.watchers.watched == 1


def test_lost_events_are_a_change(watching):
    watching.root.mkdir()
    watching.refresh()
    (emitter,) = watching.watchers._observer.emitters
    emitter.queue_event(EventsLostEvent(str(watching.root)))
    assert watching.changed.wait(60)


def test_at_the_watch_limit_it_polls_and_later_watches_again(watching):
    def refuse(*_arguments, **_options):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    watching.root.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(watching.watchers._observer, "schedule", refuse)
        watching.refresh()
        assert (watching.watchers.polled, watching.watchers.error) == (1, "inotify watch limit reached")
        (watching.root / "state.db-wal").touch()
        assert not watching.refresh()
        (watching.root / "session").touch()
        assert watching.refresh()
    assert not watching.refresh()
    assert (watching.watchers.watched, watching.watchers.error) == (1, None)
    assert watching.hears()


def test_reads_appends_and_side_files_are_no_change(world):
    transcript, heard = world.write("store/transcript"), []

    class Listening(Watchers):
        def on_any_event(self, event):
            self.name = event.src_path.rpartition("/")[2]
            super().on_any_event(event)

    watchers = Listening(lambda: heard.append(watchers.name))
    watchers.refresh([str(transcript.parent)])
    with transcript.open("a") as file:
        file.write(transcript.read_text())
    world.write("store/state.db-shm").unlink()
    world.write("store/new")

    assert wait_for(lambda: heard)[0] == "new"
    watchers.stop()
