"""Builds what `npx` and `pnpm dlx` install."""

import hashlib
import json


def with_agent(world):
    """Shared piles are looked at only on a machine that has an agent."""
    (world.home / ".claude").mkdir(exist_ok=True)


def _install(world, folder, package, version, mark, **more):
    world.write(folder / "package.json", json.dumps({"dependencies": {package: f"^{version}"}, **more}))
    world.write(folder / f"node_modules/{package}/package.json", json.dumps({"name": package, "version": version}))
    world.write(folder / f"node_modules/{package}/index.js", "serve()\n")
    world.write(folder / "node_modules" / mark, "{}")


def npx(world, package="page-mcp", version="1.0.0", *, cache=".npm", spec=None):
    spec = spec or f"{package}@{version}"
    entry = world.home / cache / "_npx" / hashlib.sha512(spec.encode()).hexdigest()[:16]
    _install(world, entry, package, version, ".package-lock.json", _npx={"packages": [spec]})
    return entry


def dlx(world, package="cow-mcp", version="1.0.0", *, cache=".cache/pnpm"):
    entry = world.home / cache / "dlx" / hashlib.sha256(f"{package}@{version}".encode()).hexdigest()[:32]
    _install(world, entry / "mybbj2ya-6c6", package, version, ".modules.yaml")
    (entry / "pkg").symlink_to("mybbj2ya-6c6")
    return entry


def populate(world):
    with_agent(world)
    npx(world)
    dlx(world)
