"""Seeded properties over random stores, plan edits, changes and bytes."""

import itertools
import json
import os
import random
import shutil
from pathlib import Path

import pytest

from reclaimd.model import is_within
from reclaimd.reclaim.inbox import Refusal
from support.claude import Claude
from support.codex import Codex
from support.system import mode

SEEDS = range(12)
# A mangled record can name any directory as its project, and a scan of everything would look there.
STORES = ("--harness", "claude", "--harness", "codex")
PROJECTS = ("src/a", "src/a/b", "src/a-b", "src/c")


class Store:
    def __init__(self, world, rng):
        self.claude, self.codex = Claude(world), Codex(world)
        self.sessions, self.threads, self.needs = [], [], []
        for _session in range(rng.randint(4, 7)):
            named = [{"type": "custom-title", "customTitle": "Mine"}] * (rng.random() < 0.15)
            session = self.claude.session(project=rng.choice(PROJECTS), records=named, scratchpad=rng.random() < 0.6)
            self.sessions.append(session)
            for _agent in range(rng.randint(0, 2)):
                self.needs.append((self.claude.subagent(session, flat=rng.random() < 0.3)[1], session.transcript))
            self.claude.debug_log(session.id)
            world.write(session.folder.parent / "memory/MEMORY.md")
        for _thread in range(rng.randint(4, 7)):
            base = rng.choice(self.threads) if self.threads and rng.random() < 0.6 else None
            relation = {rng.choice(["parent", "fork_of"]): base}
            self.threads.append(self.codex.thread(project=rng.choice(PROJECTS), pinned=rng.random() < 0.1, **relation))
            self.needs += [(self.threads[-1].rollout, base.rollout)] if base else []
        self.records = [each.transcript for each in self.sessions] + [each.rollout for each in self.threads]
        self.records += [path for path, _needed in self.needs if path not in self.records]
        for record in rng.sample(self.records, 2):
            world.set_age(record, days=rng.choice([0, 1, 10]))


def candidates(scan):
    return {path for item in scan.where(classification="candidate") for path in item["paths"]}


def disturb(world, rng, path):
    """Changes a target in a way that leaves it looking as old as it was."""
    how = rng.choice(["write", "replace", "link", "hold"])
    moved = world.home / f"moved-{rng.getrandbits(64)}"
    if how == "write":
        with open(path / "new.txt" if path.is_dir() else path, "a") as file:
            file.write("{}\n")
    elif how == "replace":
        (shutil.copytree if path.is_dir() else shutil.copy2)(path.rename(moved), path)
    elif how == "link":
        path.symlink_to(path.rename(moved))
    else:
        world.spawn("tail", hold=[path])


@pytest.mark.parametrize("seed", SEEDS)
def test_only_what_was_approved_and_is_unchanged_goes(world, seed):
    rng = random.Random(seed)
    store = Store(world, rng)
    # Nothing needs it and nothing disturbs it, so every seed shows that deleting happens at all.
    control = store.claude.session(project="src/control")
    scan = world.scan()
    offered = [item for item in scan.where(classification="candidate") if item["session"] != control.id]
    offered.sort(key=lambda item: (item["harness"], item["kind"], item["project"] or "", item["bytes"]))
    struck = [item for item in offered if rng.random() < 0.2 and item["id"] in world.ballot(scan)]
    disturbed = [Path(rng.choice(item["paths"])) for item in rng.sample(offered, 2)]
    for path in disturbed:
        disturb(world, rng, path)
    live = rng.choice(store.sessions)
    store.claude.open(live)
    before = world.snapshot()

    receipt = world.apply(scan, without=struck)

    after = world.snapshot()
    approved = candidates(scan) - {path for item in struck for path in item["paths"]}
    removed = {path for item in receipt["items"] for path in item["removed"]}
    emptied = {each["path"] for item in receipt["items"] for each in item["directories"] if each["state"] == "removed"}
    assert removed <= approved
    assert {path: entry for path, entry in after.items() if ".sqlite" not in path} == {
        path: entry
        for path, entry in before.items()
        if ".sqlite" not in path and path not in emptied and not any(is_within(path, each) for each in removed)
    }
    assert all(str(path) in after for path in [*disturbed, live.transcript])
    assert [needed for path, needed in store.needs if str(path) in after and str(needed) not in after] == []
    indexed = {key for (key,) in store.codex.sql("state_5", "SELECT id FROM threads")}
    assert indexed == {thread.id for thread in store.threads if str(thread.rollout) in after}
    assert not control.transcript.exists()


@pytest.mark.parametrize("seed", SEEDS)
def test_adding_a_keep_rule_never_adds_a_candidate(world, seed):
    rng = random.Random(seed)
    Store(world, rng)
    keep = {"named": False, "last_per_project": 0, "projects": [], "main_sessions": []}
    additions = [("named", True), ("last_per_project", 1), ("projects", [f"~/{rng.choice(PROJECTS)}"])]
    additions.append(("main_sessions", [rng.choice(["claude", "codex"])]))
    rng.shuffle(additions)
    offered = []
    for key, value in [("named", False), *additions]:
        keep[key] = value
        world.configure("[keep]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keep.items()))
        offered.append(candidates(world.scan()))

    assert all(later <= earlier for earlier, later in itertools.pairwise(offered))
    assert offered[-1] < offered[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_losing_a_fact_never_adds_a_candidate(world, seed):
    rng = random.Random(seed)
    store = Store(world, rng)
    world.configure(rng.choice(["", '[keep]\nprojects = ["~/src/a"]', "[keep]\nlast_per_project = 1"]))
    store.claude.open(rng.choice(store.sessions))
    store.codex.load(rng.choice(store.threads))
    known = candidates(world.scan())
    places = [*store.records, *(record.parent for record in store.records), *store.codex.root.glob("*.sqlite")]
    places += [store.claude.root / "sessions", *store.claude.root.glob("sessions/*"), store.threads[0].lock.parent]

    for place in rng.sample(places, 5):
        with mode(place, 0):
            assert candidates(world.scan()) <= known, place
    assert candidates(world.scan()) == known


def mangle(rng, content):
    cut = rng.randrange(len(content))
    odd = [b"null", b"[]", b"1e999", b'"\\ud800"', b'"\\u0000"', b'{"a":{}}', b"-1", b"true", b'"/\\u0000"', b'""']
    parts = content.split(b":")
    index = rng.randrange(len(parts))
    return rng.choice(
        [
            rng.randbytes(rng.randrange(200)),
            content[:cut],
            content[:cut] + rng.randbytes(3) + content[cut:],
            content[cut:] + content[:cut],
            # The same JSON, with one value of another type.
            b":".join([*parts[:index], rng.choice(odd) + b',"was":' + parts[index], *parts[index + 1 :]]),
        ]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_any_bytes_in_a_transcript_give_a_classified_item(world, seed):
    rng = random.Random(seed)
    store = Store(world, rng)
    originals = {record: record.read_bytes() for record in store.records}
    for _round in range(4):
        for record, content in originals.items():
            record.write_bytes(mangle(rng, content))

        listed = {path for item in world.scan(*STORES)["items"] for path in item["paths"]}

        assert set(map(str, store.records)) <= listed
    assert world.run("scan", "--include-skipped", *STORES).code == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_any_bytes_in_the_inbox_are_refused_without_an_approval(world, claude, seed):
    rng, session = random.Random(seed), claude.session()
    scan = world.scan()
    unapproved = Path(scan["plan"]["file"]).read_bytes().split(b"format =")[1]
    for number in range(25):
        world.write(world.inbox / os.fsdecode(b"%d-\xff\n.toml" % number), mangle(rng, b"format =" + unapproved))

    answers = world.work_inbox()

    assert [type(answer) for answer in answers] == [Refusal] * 25
    assert session.transcript.exists()
    world.write(world.inbox / "plan.toml", world.ballot(scan))
    world.work_inbox()
    assert not session.transcript.exists()
