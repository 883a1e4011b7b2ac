"""The example of a new harness in docs/architecture.md works, when it is added to a copy of the package as it says."""

import json
import re
import shutil
import subprocess
import uuid

import pytest

from support.worktrees import Repos
from support.world import PROJECT_ROOT, Report

EXAMPLE = re.search(r"```python\n(.*?)```", (PROJECT_ROOT / "docs/architecture.md").read_text(), re.DOTALL)[1]


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


@pytest.fixture
def reclaimd(world):
    """Runs the command from a copy of the package that has Quill."""
    sources = shutil.copytree(PROJECT_ROOT / "daemon/reclaimd", world.base / "package/reclaimd") / "sources"
    (sources / "agents/quill.py").write_text(EXAMPLE)
    edit(sources / "__init__.py", '    "claude",\n', '    "claude",\n    "quill",\n')
    edit(sources / "table.py", "\nSOURCES", "from reclaimd.sources.agents import quill\nSOURCES")
    edit(sources / "table.py", '    "claude":', '    "quill": quill.SOURCE,\n    "claude":')

    def run(*arguments):
        words, where = world.command(*arguments)
        where["env"]["PYTHONPATH"] = f"{world.base / 'package'}:{PROJECT_ROOT / 'tests'}"
        return subprocess.check_output(words, text=True, **where)

    return run


def session(world, **header):
    key = str(uuid.uuid4())
    world.write(f".quill/files/{key}/picture.png")
    header = {"type": "header", "title": "A task", "cwd": str(world.home / "src/app"), **header}
    return world.write_lines(f".quill/sessions/{key}.jsonl", header, {"role": "user", "text": "Hello there"})


def test_the_example_is_short():
    assert 50 < len(EXAMPLE.splitlines()) < 100


def test_the_example_deletes_idle_sessions_and_has_every_guard(world, reclaimd):
    idle, log = session(world), world.write(".quill/logs/1.log")
    kept = {name: session(world) for name in ("running", "held", "damaged", "with work", "parent")}
    kept |= {"pinned": session(world, pinned=True), "subagent": session(world, parent=kept["parent"].stem)}
    process = world.spawn("quill", hold=[kept["held"]])
    world.write(f".quill/running/{process.pid}.json", json.dumps({"sessionId": kept["running"].stem}))
    kept["damaged"].write_text("{")
    world.write(Repos(world).clone(world.home / f".quill/files/{kept['with work'].stem}/clone") / "work.txt")
    world.set_age(kept["subagent"], days=1)

    scan = Report(json.loads(reclaimd("scan", "--format", "json")))
    shown = reclaimd("show", scan.session(idle.stem)["id"])
    reclaimd("approve", scan.plan_id, "--yes")

    assert "Hello there" in shown
    assert f"quill --resume {idle.stem}" in shown
    assert [name for name, path in kept.items() if not path.exists()] == []
    assert [path for path in (idle, log, world.home / ".quill/files" / idle.stem) if path.exists()] == []
