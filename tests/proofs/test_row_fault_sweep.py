"""Fails each operation of archiving and restoring rows in turn, or kills it there. No conversation may be lost."""

import itertools
import shutil

import pytest

from support.archives import archive_all, archives, contents
from support.faults import FAULTS, KILL, NOT_REACHED, run_with_fault
from support.goose import Goose
from support.opencode import V1, V2, OpenCode
from support.world import World


class Case:
    """Two databases. A session in one has a file, and a session in the other can lose its id."""

    def __init__(self, base):
        base.mkdir()
        self.world = world = World(base)
        self.opencode, self.goose = OpenCode(world, V1, V2), Goose(world)
        self.opencode.session("A subagent", parent=self.opencode.session("Kept"), naming=[self.opencode.output()])
        self.key = self.goose.session("Old", size=3)

    def state(self):
        """Return the files and the conversations, without the ids that a restore may change."""
        for database in (self.opencode.database, self.goose.database):
            assert database.sql("PRAGMA integrity_check") == [("ok",)]
        said = self.goose.database.sql("""SELECT name, role, content_json
            FROM sessions LEFT JOIN messages ON session_id = sessions.id ORDER BY name, messages.id""")
        files = {path: entry for path, entry in contents(self.world).items() if ".reclaimd-restoring" not in path}
        return {"files": files, "opencode": sorted(self.opencode.database.dump()), "goose": said}


@pytest.fixture
def case(world):
    return Case(world.base / "case")


@pytest.fixture
def operations(world, case, fault, request):
    """Yield the number of each operation to fail, with the case as it was when the first was asked for."""
    stride = 1 if request.config.getoption("--whole-sweep") else 151

    def numbers():
        shutil.copytree(case.world.base, world.base / "start")
        for nth in itertools.count(1 + FAULTS.index(fault) * stride // len(FAULTS), stride):
            yield nth
            shutil.rmtree(case.world.base)
            shutil.copytree(world.base / "start", case.world.base)

    return numbers()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_while_archiving_rows(case, fault, operations):
    whole = case.state()
    for nth in operations:
        plan = case.world.scan().plan_id

        code = run_with_fault(case.world, ["approve", plan, "--archive", "--yes"], fault, nth)
        case.world.work_inbox()  # The next start.
        if (left := case.state()) != whole:
            case.world.run("restore", "--plan", plan)

        assert case.state() == whole, f"after {fault} at operation {nth}"
        if code == NOT_REACHED:
            break
    assert len(archives(case.world)) == 2
    assert all(left[part] != whole[part] for part in whole)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_while_restoring_rows(case, fault, operations):
    whole, restore = case.state(), ["restore", "--plan", archive_all(case.world).plan_id]
    case.goose.session("Successor", id=case.key, created_at="2021-01-01 00:00:00")
    before, saved = case.state(), [path.read_bytes() for path in archives(case.world)]
    whole["goose"] += before["goose"]
    for nth in operations:
        code = run_with_fault(case.world, restore, fault, nth)

        now, where = case.state(), f"after {fault} at operation {nth}"
        if fault == KILL:
            assert all(now[part] in (before[part], whole[part]) for part in ("opencode", "goose")), where
            assert now["opencode"] == before["opencode"] or now["files"] == whole["files"], where
        else:
            assert now == (whole if code in (0, NOT_REACHED) else before), where
        case.world.run(*restore)
        assert case.state() == whole, where
        assert [path.read_bytes() for path in archives(case.world)] == saved, where
        if code == NOT_REACHED:
            break
    assert before != whole
