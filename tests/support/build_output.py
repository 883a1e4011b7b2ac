"""Writes build output in the shapes that npm, pnpm and Python's installers leave."""

import base64
import hashlib
import os

from reclaimd.scan.advice import gather_advice
from reclaimd.scan.scanning import Request, scan
from reclaimd.scan.selection import Selection

INSTALLED_AT = 1.7e9
LARGE = "x" * 10_100_000  # Enough to be worth advice.
TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def later(path, seconds=300):
    """Dates a change clearly after the install, whatever the file system's resolution."""
    moment = os.lstat(path).st_mtime + seconds
    os.utime(path, (moment, moment), follow_symlinks=False)
    return path


def dated(path, seconds):
    """Dates a file or a whole tree, in seconds after the first install."""
    for each in (path, *path.rglob("*")):
        os.utime(each, (INSTALLED_AT + seconds,) * 2, follow_symlinks=False)
    return path


def unpack(world, package, seconds=0):
    for name in ("package.json", "index.js", "lib/more.js"):
        world.write(package / name, "{}")
    return dated(package, seconds)


def node_modules(world, project, *, mark=".package-lock.json", content="module.exports = 1\n"):
    """Only the install. The project needs a package.json and a lock file."""
    world.write(project / "node_modules/left-pad/index.js", content)
    return world.write(project / "node_modules" / mark, "{}").parent


def pnpm_modules(world, project, store, *, files=1, content="x" * 9000):
    top = project / "node_modules"
    (package := top / ".pnpm/left-pad@1.0.0/node_modules/left-pad").mkdir(parents=True)
    for number in range(files):
        if not (stored := store / f"files/{number}").exists():
            world.write(stored, content)
        os.link(stored, package / f"{number}.js")
    (top / "left-pad").symlink_to(package.relative_to(top))
    world.write(top / ".modules.yaml", f"storeDir: {store}\n")
    later(world.write(top / ".bin/left-pad"), seconds=1)
    later(world.write(top / ".pnpm/lock.yaml", (project / "pnpm-lock.yaml").read_bytes()))
    return top


def add_package(world, environment, name="tiny", content="value = 1\n"):
    site = next(environment.glob("lib/*/site-packages"), environment / "lib/python3.11/site-packages")
    module = world.write(site / f"{name}.py", content)
    digest = base64.urlsafe_b64encode(hashlib.sha256(content.encode()).digest()).rstrip(b"=").decode()
    record = f"{name}-1.0.dist-info/RECORD"
    world.write(site / record, f"{name}.py,sha256={digest},{len(content)}\n{record},,\n")
    return module


def venv(world, project, content="value = 1\n"):
    """As uv makes one: it ignores itself. The project needs a lock or requirements file."""
    top = project / ".venv"
    for name, text in {"pyvenv.cfg": "uv = 0.13\n", ".gitignore": "*\n", "bin/activate": "export PATH\n"}.items():
        world.write(top / name, text)
    add_package(world, top, content=content)
    return top


def advice_of(world, **selection):
    """What a scan advises, by path."""
    found = gather_advice(world.context, scan(world.context, Request(selection=Selection(**selection))))
    assert len({each.path for each in found}) == len(found), found
    return {each.path: each for each in found}
