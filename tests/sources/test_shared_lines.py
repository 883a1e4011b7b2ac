"""An interrupted append leaves a record on one line with another, with half of one, or with NUL bytes."""

import json

import pytest

from reclaimd.host.records import records_in
from reclaimd.sources.agents.claude import transcript
from support import pi, qwen
from support.claude import Claude, turn
from support.codex import Codex
from support.copilot import Copilot
from support.gemini import Gemini
from support.goose import Goose

OTHER = json.dumps({"type": "note", "parts": [{"text": "if (é) {"}, {"n": {}}], "end": 1}, ensure_ascii=False).encode()
DAMAGE = {
    "a record follows": lambda line, following: line + following,
    "half follows": lambda line, following: line + OTHER[:40] + b"\n" + following,
    "half precedes": lambda line, following: OTHER[:42] + line + b"\n" + following,
    "padding": lambda line, following: b"\0" * 99 + line + b"\0" * 99 + following,
    "a huge half precedes": lambda line, following: b'{"text":"' + b"x" * (2**21 - 40) + line + b"\n" + following,
}


def damage(path, number, how):
    lines = path.read_bytes().splitlines()
    lines[number : number + 2] = [DAMAGE[how](*lines[number : number + 2])]
    path.write_bytes(b"\n".join(lines) + b"\n")


def named_in_claude(world, quoted):
    name = {"type": "custom-title", "customTitle": "Keep this"}
    session = Claude(world).session(records=[{"type": "note", "text": json.dumps(name)} if quoted else name, {"a": 1}])
    return session.transcript, 2


def named_in_qwen(world, quoted):
    name = qwen.title("Keep this", "manual")
    records = [qwen.said("assistant", json.dumps(name)) if quoted else name, qwen.said("assistant", "Done")]
    return qwen.Qwen(world).session(records=records).transcript, 1


def named_in_pi(world, quoted):
    name = pi.name("Keep this")
    records = [pi.message("assistant", json.dumps(name)) if quoted else name, pi.message("assistant", "Done")]
    return pi.Pi(world).session(records=records).transcript, 3


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("build", [named_in_claude, named_in_qwen, named_in_pi])
def test_a_name_on_a_shared_line_keeps_its_session_and_a_quoted_one_does_not(world, build, how):
    (named, number), (quoting, _number) = build(world, quoted=False), build(world, quoted=True)
    damage(named, number, how)
    damage(quoting, number, how)

    scan = world.scan()
    world.apply(scan)

    assert scan.item(path=str(named))["title"] == "Keep this"
    assert (named.exists(), quoting.exists()) == (True, False)


FIRST_LINES = {
    "claude": lambda world: Claude(world).session("It drops rows").transcript,
    "codex": lambda world: Codex(world, indexed=False).thread("It drops rows").rollout,
    "gemini": lambda world: Gemini(world).session("It drops rows").transcript,
    "copilot": lambda world: Copilot(world).flat_session("It drops rows")[1],
    "qwen": lambda world: qwen.Qwen(world).session("It drops rows", records=[qwen.said("assistant", "No")]).transcript,
    "pi": lambda world: pi.Pi(world).session("It drops rows").transcript,
    "goose": lambda world: Goose(world).legacy("20190101_1", description=""),
}


@pytest.mark.parametrize("how", list(DAMAGE)[:4])
@pytest.mark.parametrize("harness", FIRST_LINES)
def test_a_shared_first_line_leaves_the_session_readable(world, harness, how):
    path = FIRST_LINES[harness](world)
    before = world.scan().item(path=str(path))
    damage(path, 0, how)

    item = world.scan().item(path=str(path))

    assert (item["classification"], item["title"], item["project"]) == ("candidate", "It drops rows", before["project"])
    assert world.run("list", "--grep", "drops rows", "--format", "json").json.where(id=item["id"])


def test_a_record_is_found_wherever_its_neighbour_was_cut():
    record = {"type": "name", "payload": {"text": "Keep"}}
    line = json.dumps(record).encode()
    for cut in range(1, len(OTHER)):
        for joined in (OTHER[:cut] + line, line + OTHER[:cut], line + OTHER[cut:], OTHER[:cut] + line + OTHER[:cut]):
            assert record in records_in(joined), joined


def test_an_object_inside_half_a_record_is_no_record():
    assert records_in(b'{"type":"tool","result":{"type":"session_info","name":""},"rest":"cu') == []


def test_half_a_record_that_is_full_of_code_hides_nothing():
    half = json.dumps({"lines": ["if (a) {"] * 10_000, "parts": [{"n": 1}] * 10_000}).encode()[:-1]

    assert records_in(half + b'{"name":"Keep"}') == [{"name": "Keep"}]


@pytest.mark.parametrize("piece", [b'{"a":', b'{"a":x', b'{"a":"'])
def test_a_hostile_line_is_given_up_on_and_its_session_stays(world, piece):
    (hostile, number), (control, _number) = named_in_pi(world, quoted=False), named_in_pi(world, quoted=True)
    lines = hostile.read_bytes().splitlines(keepends=True)
    lines[number] = piece * 100_000 + lines[number]
    hostile.write_bytes(b"".join(lines))

    world.reclaim()

    assert "too damaged to search" in world.scan().item(path=str(hostile))["reason"]
    assert not control.exists()


@pytest.mark.parametrize("searched_by_a_scan", [True, False])
def test_a_name_in_the_middle_of_a_claude_transcript_keeps_it(world, claude, monkeypatch, searched_by_a_scan):
    if not searched_by_a_scan:
        monkeypatch.setattr(transcript, "SEARCHED_BYTES", 0)
    named, control = claude.session(), claude.session()
    name = {"type": "custom-title", "customTitle": "Keep this"}
    for session, middle in ((named, name), (control, {"type": "mode"})):
        long = [turn(session, "x" * 100_000)] * 12
        world.write_lines(session.transcript, *long, middle, *long)

    scan = world.scan()
    world.apply(scan)

    assert (scan.session(named.id)["classification"] == "skipped_protected") == searched_by_a_scan
    assert (named.transcript.exists(), control.transcript.exists()) == (True, False)


def test_token_counts_on_a_shared_line_are_kept(world, claude):
    answers = [{"type": "assistant", "message": {"id": key, "usage": {"input_tokens": 7}}} for key in "ab"]
    damage(claude.session(records=answers).transcript, 2, "a record follows")

    world.reclaim()

    (stub,) = world.home.glob(".local/share/reclaimd/usage/**/*.jsonl")
    assert list(map(json.loads, stub.read_text().splitlines())) == answers
