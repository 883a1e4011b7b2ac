"""A filter only narrows: over random homes, it never offers a path that a plain scan keeps."""

import random

import pytest

from reclaimd.kinds import Kind, Loss
from reclaimd.model import is_within
from support import cargo
from support.build_output import later, node_modules, venv
from support.worktrees import Repos, register

HARNESSES = ("claude", "worktrees", "cargo", "aider")
KINDS = (Kind.WORKTREE, Kind.BUILD_OUTPUT, Kind.CARGO_TARGET, Kind.SCRATCHPAD, Kind.TRANSCRIPT)


def random_home(world, claude, rng):
    repos = Repos(world)
    for name in ("package.json", "package-lock.json", "requirements.txt"):
        world.write(repos.main / name, "{}\n")
    cargo.crate(world, repos.main)
    repos.commit(repos.main, "later.txt")
    repos.git(repos.main, "push")
    register(world, repos.main)
    checkouts = [make(f"{make.__name__}{n}") for make in (repos.clone, repos.orphan, repos.worktree) for n in range(2)]
    scratchpads = [claude.session(scratchpad=True).scratchpad for _ in range(2)]
    checkouts += [repos.clone(scratchpads[0] / "clone"), cargo.crate(world, scratchpads[1] / "crate")]
    register(world, checkouts[-1])
    kept = []

    def builds_in(path):
        register(world, other := cargo.crate(world, world.home / f"src/other{rng.getrandbits(32)}"))
        world.write(other / ".cargo/config.toml", f'[build]\ntarget-dir = "{path}/target"\n')

    def launches(path):
        (folder := world.home / "bin").mkdir(exist_ok=True)
        (folder / f"tool{rng.getrandbits(32)}").symlink_to(path / "target/debug/my-app")

    def pins_history(path):
        history = world.write(path / ".aider.chat.history.md", "#### Hello\n")
        register(world, path)
        world.run("keep", world.scan().item(path=str(history))["id"]) if world.scan().where(path=str(history)) else None

    reasons = [
        lambda path: later(world.write(path / "node_modules/left-pad/index.js", "patched")),
        lambda path: later(world.write(path / ".venv/bin/activate", "export KEY=1")),
        lambda path: world.write(path / "target/doc/notes.md"),
        lambda path: claude.resume(claude.session(project=path)),
        lambda path: world.spawn("node", str(path / "node_modules/left-pad/index.js")),
        lambda path: world.set_age(path / "target/debug/my-app.d", days=rng.choice([3, 20, 45])),
        lambda path: kept.append(str(path / "src")),
        builds_in,
        launches,
        pins_history,
    ]
    for path in checkouts:
        node_modules(world, path), venv(world, path), cargo.target(world, path)
        if rng.random() < 0.8:
            rng.choice(reasons)(path)
    world.configure(f'[older_than]\ncargo_target = "{rng.choice([10, 60])}d"\n[keep]\nprojects = {kept}')
    return [repos.main, *checkouts]


def offered(scan):
    return {path for item in scan.where(classification="candidate") for path in item["paths"]}


@pytest.mark.parametrize("seed", range(6))
def test_a_filter_never_turns_a_kept_path_into_a_candidate(world, claude, seed):
    rng = random.Random(seed)
    projects = random_home(world, claude, rng)
    plain = offered(world.scan())
    filters = [
        *(("--kind", kind) for kind in KINDS),
        *(("--harness", name) for name in HARNESSES),
        *(("--project", project) for project in rng.sample(projects, 2)),
        ("--max-loss", Loss.REBUILDABLE),
    ]

    narrowed = {each: offered(world.scan(*each)) for each in filters}

    assert any(narrowed.values())
    for each, paths in narrowed.items():
        assert [path for path in paths if not any(is_within(path, whole) for whole in plain)] == [], each
