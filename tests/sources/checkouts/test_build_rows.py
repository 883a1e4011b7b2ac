""".NET, Maven, CMake, tox, nox, Elixir and Terraform: untouched output is deleted, and a user's file keeps it."""

import json
import shutil
import subprocess

import pytest

from support.audit import on_open
from support.build_output import dated, later, venv
from support.worktrees import Repos, register

PROJECT_FILES = ("App/App.csproj", "pom.xml", "tox.ini", "noxfile.py", "mix.exs", "Package.swift", "CMakeLists.txt")
SEEDS = ("App/app.db", "src/main/resources/app.properties")
IGNORED = "/worktrees/\nbin/\nobj/\ntarget/\n*build/\n.tox/\n.nox/\ndeps/\n.terraform/\nnode_modules/\n"
PROVIDER = "example.org/team/null/1.0.0/linux_amd64"
# What `terraform init` recorded for a package with the one file `terraform-provider-null_v1.0.0`, containing "tool\n".
LOCK = (
    'provider "example.org/team/null" {\n  hashes = [\n    "h1:pW1HGNxDUMhTOtPs1mJn+bTBep6aMWd+WCXyg8Katuk=",\n  ]\n}\n'
)


@pytest.fixture
def repos(world):
    repos = Repos(world)
    for name in (*PROJECT_FILES, *SEEDS):
        world.write(repos.main / name, "seed\n")
    world.write(repos.main / ".terraform.lock.hcl", LOCK)
    repos.commit(repos.main, ".gitignore", IGNORED)
    register(world, repos.main)
    return repos


def write_all(world, top, files):
    for name, text in files.items():
        world.write(top / name, text)
    return dated(top, 0)


def dotnet(world, checkout):
    project, names = checkout / "App", ("App", "App.dll", "App.deps.json", "app.db")
    built = {f"bin/Debug/net8.0/{name}": "seed\n" for name in names} | {"obj/Debug/net8.0/App.dll": ""}
    built["obj/Debug/net8.0/App.csproj.FileListAbsolute.txt"] = "".join(f"{project}/{name}\n" for name in built)
    built["obj/project.assets.json"] = json.dumps({"project": {"restore": {"projectPath": f"{project}/App.csproj"}}})
    write_all(world, project, built)
    return [project / "bin", project / "obj"]


def maven(world, checkout):
    files = {
        "maven-status/maven-compiler-plugin/compile/default-compile/createdFiles.lst": "x/App.class\n",
        "maven-archiver/pom.properties": "artifactId=app\nversion=1.0\n",
        "classes/app.properties": "seed\n",
    }
    others = ("classes/x/App.class", "app-1.0.jar", "surefire-reports/TEST-x.Test.xml", "surefire-reports/x.Test.txt")
    return [write_all(world, checkout / "target", files | dict.fromkeys(others, ""))]


def runner(name, *files):
    def make(world, checkout):
        (top := checkout / name).mkdir()
        venv(world, checkout).rename(top / "tests")
        for each in files:
            world.write(top / each)
        return [top]

    return make


tox = runner(".tox", "tests/.tox-info.json", "tests/log/1-commands[0].log", ".tmp/package/1/app-1.0.tar.gz")
nox = runner(".nox", ".gitignore")


def elixir(world, checkout):
    names = ("dev/lib/app/.mix/compile.elixir", "dev/lib/app/ebin/Elixir.App.beam", "dev/lib/app/ebin/app.app")
    top = write_all(world, checkout / "_build", dict.fromkeys(names, ""))
    (top / "dev/lib/app/priv").symlink_to("../../../../priv")
    return [top]


def terraform(world, checkout):
    world.write(checkout / ".terraform/environment", "staging")
    return [
        write_all(world, checkout / ".terraform/providers", {f"{PROVIDER}/terraform-provider-null_v1.0.0": "tool\n"})
    ]


# By tool: the user's file, from the first directory, and how many seconds after the build it was saved.
USERS_FILES = {
    dotnet: [
        ("Debug/net8.0/notes.txt", 0),
        ("Debug/net8.0/Plugin.dll", 0),
        ("Debug/net8.0/app.db", 0),
        ("Debug/net8.0/App.dll", 1800),
        ("Release/net8.0/publish/App.dll", 0),
        ("../obj/Debug/net8.0/Mine.cs", 0),
        ("../obj/Debug/net8.0/App.dll", 1800),
    ],
    maven: [
        ("data.mv.db", 0),
        ("app-0.9.jar", 0),
        ("classes/app.properties", 0),
        ("classes/x/Patched.class", 0),
        ("classes/x/App.class", 1800),
        ("surefire-reports/notes.txt", 0),
    ],
    tox: [("notes.txt", 0), ("tests/log/results.csv", 0), ("tests/lib/python3.11/site-packages/tiny.py", 0)],
    nox: [("tests/tmp/results.csv", 0), ("mine/notes.txt", 0)],
    elixir: [("prod/rel/app/releases/COOKIE", 0), ("dev/lib/dep/priv/app.db", 0), ("dev/lib/app/ebin/app.app", 1800)],
    terraform: [("notes.txt", 0), (f"{PROVIDER}/notes.txt", 0), (f"{PROVIDER}/terraform-provider-null_v1.0.0", 0)],
}


@pytest.mark.parametrize("make", USERS_FILES)
def test_a_users_file_keeps_the_output_and_untouched_output_is_deleted(world, repos, make):
    kept = []
    for number, (name, seconds) in enumerate(USERS_FILES[make]):
        folders = make(world, repos.worktree(f"w{number}"))
        kept += [*folders, dated(world.write(folders[0] / name, "the only copy"), seconds)]
    untouched = make(world, repos.worktree("untouched"))

    world.reclaim()

    assert [str(path) for path in kept if not path.exists()] == []
    assert [path for path in untouched if path.exists()] == []
    assert untouched[0].parent.exists()


def test_providers_from_a_plugin_dir_stay(world, repos):
    folders = [terraform(world, repos.worktree(name))[0] for name in ("mirrored", "control")]
    world.write(folders[0].with_name("plugin_path"), json.dumps([str(world.home / "mirror")], indent=2))

    world.reclaim()

    assert [each.exists() for each in folders] == [True, False]


@pytest.mark.parametrize(("generator", "program"), [("Unix Makefiles", "make"), ("Ninja", "ninja")])
def test_a_real_cmake_build_is_deleted_unless_it_was_changed(world, repos, generator, program):
    if not all(map(shutil.which, ("cmake", "cc", program))):
        pytest.skip(f"cmake, cc or {program} is not installed")
    top = repos.worktree("task")
    steps = ("project(app C)", "configure_file(config.h.in config.h)", "configure_file(App/app.db app.db COPYONLY)")
    world.write(top / "CMakeLists.txt", "\n".join([*steps, "add_executable(app main.c)\n"]))
    world.write(top / "config.h.in", '#define NAME "@PROJECT_NAME@"\n')
    world.write(top / "main.c", "int main(void) { return 0; }\n")
    for arguments in (("-G", generator, "-B", "build"), ("--build", "build")):
        subprocess.run(["cmake", *arguments], cwd=top, env=world.variables, check=True, capture_output=True)
    shutil.copytree(build := top / "build", copied := top / "copied-build")

    def reason_with(name, seconds):
        saved = shutil.copy2(path, world.base / "saved") if (path := build / name).exists() else None
        later(world.write(path, path.read_bytes() + b"\n" if saved else "the only copy"), seconds)
        reason = world.scan("--full").item(path=str(build))["reason"]
        shutil.move(saved, path) if saved else path.unlink()
        return reason

    changes = {"results.csv": 0, "mine": 0, "CMakeFiles/notes.txt": 0, "app.db": 0, "config.h": 1, "CMakeCache.txt": 1}
    if program == "make":
        changes |= {f"CMakeFiles/app.dir/{name}": 300 for name in ("build.make", "flags.make", "link.txt")}
    for name, seconds in (changes | {"app": 300}).items():
        assert reason_with(name, seconds).startswith(f"{name} ")
    world.reclaim()
    assert (build.exists(), copied.exists()) == (False, True)


def test_a_source_folder_with_a_common_name_is_searched_like_any_other(world, repos):
    top = repos.worktree("task")
    caches = [world.write(top / name / "__pycache__/a.pyc").parent for name in ("bin", "obj", "build", "tools/deps")]
    scripts = [world.write(cache.parent / "a.py") for cache in caches]

    world.reclaim()

    assert [path.exists() for path in (*caches, *scripts)] == [False] * 4 + [True] * 4


def test_what_cannot_be_checked_is_shown_with_its_tools_command(world, repos):
    top = repos.worktree("task")
    swift, deps = world.write(top / ".build/workspace-state.json"), world.write(top / "deps/jason/mix.exs")
    (control,) = elixir(world, top)

    world.apply(scan := world.scan())

    assert "`swift package clean`" in scan.item(path=str(top / ".build"))["reason"]
    assert "`mix deps.clean --all`" in scan.item(path=str(top / "deps"))["reason"]
    assert "`swift package clean`" in world.run("list", "--kind", "build-output").out
    assert (swift.exists(), deps.exists(), control.exists()) == (True, True, False)


def test_providers_in_a_busy_checkout_are_hashed_again_only_after_a_change(world, repos):
    worktree = repos.worktree("busy")
    (providers,) = terraform(world, worktree)
    program = providers / PROVIDER / "terraform-provider-null_v1.0.0"
    world.set_age(worktree / "README", days=0)

    def scanned():
        opened = []
        with on_open(lambda path, _flags, _module: opened.append(path)):
            return world.scan().item(path=str(providers))["classification"], str(program) in opened

    assert [scanned(), scanned()] == [("skipped_recent", True), ("skipped_recent", False)]
    world.write(worktree / ".terraform.lock.hcl", LOCK.replace("pW1", "xxx"))
    assert scanned() == ("skipped_dirty", True)
    world.write(worktree / ".terraform.lock.hcl", LOCK)
    assert scanned() == ("skipped_recent", True)
    program.write_text("mine\n")
    assert scanned() == ("skipped_dirty", True)
