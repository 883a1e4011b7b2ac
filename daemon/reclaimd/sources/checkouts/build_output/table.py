"""The directories that may be build output, and how each is proven to be. A name alone proves nothing."""

import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from reclaimd.sources.checkouts.build_output.cargo_targets import cargo_locks, prove_target
from reclaimd.sources.checkouts.build_output.listings import cmake_listing, dotnet_listing, maven_listing
from reclaimd.sources.checkouts.build_output.next_builds import prove_next
from reclaimd.sources.checkouts.build_output.node_managers import workspace_modules
from reclaimd.sources.checkouts.build_output.node_modules import prove_node_modules
from reclaimd.sources.checkouts.build_output.proof import Proof, Unproven, find_upwards, has_cache_tag
from reclaimd.sources.checkouts.build_output.rules import Listing, Rule, edits_by
from reclaimd.sources.checkouts.build_output.terraform_providers import prove_providers
from reclaimd.sources.checkouts.build_output.venvs import prove_environments, prove_venv


class Row(NamedTuple):
    """One tool's directory: the marks that it must have, and the files that it may contain."""

    name: str  # A regular expression for its name, or for its parent's name, a slash and its own.
    sign: str = ""  # For a common name: a path from the directory. Without that file it is an ordinary directory.
    tagged: bool = False  # It must have a CACHEDIR.TAG.
    marks: tuple[str, ...] = ()  # Files that must all be in it.
    project_files: tuple[str, ...] = ()  # Globs. One must match a file beside it, or above it in the checkout.
    files: tuple[Rule, ...] = ()  # Every file in it must meet one of these.
    listing: Callable[[str, str], Listing] = lambda _path, _checkout: Listing()  # Reads the tool's list for the rules.
    complaint: str = "is not from the build"  # What to say of a file that meets no rule.
    rebuild: str = ""  # The command that makes it again. Empty for a cache that comes back by itself.
    remark: str = ""  # What a build would not bring back.
    # Replaces the last five where rules are not enough. It gets the directory and the checkout.
    prover: Callable[[str, str], Proof] | None = None
    locks: Callable[[str], Iterable[str]] = lambda _path: ()  # Lists the files that the tool locks while it builds.
    # Returns the directory in which its proof lies. All that share one make one item, and that one is deleted last.
    part_of: Callable[[str, str], str] = lambda path, _checkout: path
    small: bool = False  # A checkout has many of these, and together they make one item.
    clean: str = ""  # The tool's own command to delete it. A row that has one is reported, and never offered.

    def prove(self, path: str, checkout: str) -> Proof:
        """Check the marks, and return the check for each file. Raises Unproven or OSError."""
        if self.clean:
            raise Unproven(f"reclaimd cannot check its files; to clean it, run `{self.clean}` in its project")
        if self.tagged and not has_cache_tag(path):
            raise Unproven("it has no CACHEDIR.TAG")
        for mark in self.marks:
            if not os.path.isfile(f"{path}/{mark}"):
                raise Unproven(f"it has no {mark}")
        if self.project_files and not find_upwards(os.path.dirname(path), checkout, self.project_files):
            raise Unproven(f"its project has no {self.project_files[0]}")
        if self.prover:
            return self.prover(path, checkout)
        edits = edits_by(self.files, path, self.listing(path, checkout), self.complaint)
        return Proof(self.rebuild, edits, remark=self.remark)


def _cache(name: str, files: str) -> Row:
    return Row(name, files=(Rule(files),), complaint="is not part of the cache", small=True)


def _tagged_cache(name: str, files: str) -> Row:
    return _cache(name, rf"CACHEDIR\.TAG|\.gitignore|README\.md|{files}")._replace(tagged=True, marks=(".gitignore",))


def _dotnet(name: str, *files: Rule) -> Row:
    return Row(
        name,
        sign="../obj/project.assets.json",
        files=files,
        listing=dotnet_listing,
        rebuild="`dotnet build`",
        part_of=lambda path, _checkout: f"{os.path.dirname(path)}/obj",
    )


CARGO_TARGET = Row("target", prover=prove_target, locks=cargo_locks)

# The first row that fits a directory applies.
_ROWS = (
    Row("node_modules", prover=prove_node_modules, part_of=workspace_modules),
    Row(r"\.?venv", marks=("pyvenv.cfg",), prover=prove_venv),
    Row(r"\.tox", project_files=("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg"), prover=prove_environments),
    Row(r"\.nox", project_files=("noxfile.py",), prover=prove_environments),
    Row(
        "target",
        sign="maven-status",
        project_files=("pom.xml",),
        files=(
            Rule(r".+\.(?:class|java|jar|original)", listed=True),
            Rule(r"(?:test-)?classes/.+", copied=True),
            Rule(r"maven-status/.+/(?:created|input)Files\.lst|maven-archiver/pom\.properties"),
            Rule(r"surefire-reports/TEST-[^/]+\.xml"),
            Rule(r"surefire-reports/([^/]+?)(?:-output)?\.txt", beside=r"surefire-reports/TEST-\1.xml"),
        ),
        listing=maven_listing,
        rebuild="`mvn package`",
    ),
    CARGO_TARGET,
    Row(r"\.next", project_files=("package.json",), prover=prove_next),
    # A program runs in `bin`, and may change its copy of a database or of its settings there.
    _dotnet(
        "bin",
        Rule(r".+\.(?:dll|pdb|exe|so|dylib|a|(?:deps|runtimeconfig|staticwebassets)(?:\.\w+)?\.json)", listed=True),
        Rule(r"(.+)", listed=True, beside=r"\1.dll"),  # The program's launcher.
        Rule(r".+", listed=True, copied=True),
    ),
    _dotnet(
        "obj",
        Rule(r".+", listed=True),
        Rule(r"project\.assets\.json|project\.nuget\.cache|[^/]+\.nuget\.(?:g\.props|g\.targets|dgspec\.json)"),
        Rule(r".+/(?:apphost|[^/]+\.(?:FileListAbsolute\.txt|cache|dswa\.cache\.json))"),
        Rule(r".+\.(?:(?:AssemblyAttributes|AssemblyInfo|GlobalUsings\.g)\.\w\w|Generated\w+\.editorconfig)"),
    ),
    Row(
        r".*(?i:build).*|out",
        sign="CMakeCache.txt",
        files=(
            Rule(r"(?:.+/)?(?:[^./]+|.+\.(?:o|a|so[\d.]*|dylib|exe|[ch](?:c|h|pp|xx)?|pc|cmake))", listed=True),
            Rule(r"CMakeCache\.txt", listed=True),
            Rule(
                r"(?:.+/)?(?:Makefile|cmake_install\.cmake|CTestTestfile\.cmake)|build\.ninja|compile_commands\.json"
                r"|DartConfiguration\.tcl|CPack\w*Config\.cmake|.+\.dir/(?:link\.txt|(?:build|flags)\.make)",
                until="CMakeFiles/cmake.check_cache",
            ),
            Rule(
                r"(?:.+/)?CMakeFiles/(?:cmake\.(?:check_cache|verify_globs)|Makefile2|progress\.marks|rules\.ninja"
                r"|TargetDirectories\.txt|InstallScripts\.json|CMake\w+\.(?:log|yaml|txt)|(?:Export/.+|\w+)\.cmake"
                r"|\d[^/]+/(?:CompilerId\w+/)?(?:CMake\w+\.\w+|a\.out)"
                r"|[^/]+\.dir/(?:.+\.(?:o|d|cmake)|(?!build\.|flags\.).+\.make|compiler_depend\.ts"
                r"|\w+\.(?:internal|includecache)))"
            ),
            Rule(r"\.ninja_(?:log|deps)|Testing/Temporary/(?:LastTest\w*\.log|CTest\w+\.txt)"),
            Rule(r"\.cmake/api/v1/(?:query/(?:[^/]+/)?[\w-]+-v\d+|.+\.json)"),  # Editors ask for these.
            Rule(r".+", copied=True),
        ),
        listing=cmake_listing,
        rebuild="a CMake build",
        remark="options that you gave to `cmake` must be given again",
    ),
    # A release in `rel` is run in place and has its own cookie, so no rule allows it.
    Row(
        "_build",
        sign="../mix.exs",
        files=(
            Rule(
                r"[^/]+/lib/[^/]+/(?:priv|include|src|mix\.rebar\.config|\.mix/(?:compile\.[\w.]+|\.mix_test_failures))"
            ),
            Rule(r"[^/]+/lib/[^/]+/(?:ebin|consolidated)/[^/]+\.(?:beam|app)", until="*/lib/*/.mix/compile.*"),
        ),
        rebuild="`mix compile`",
    ),
    Row("deps", sign="../mix.exs", clean="mix deps.clean --all"),
    Row(r"\.build", sign="../Package.swift", clean="swift package clean"),
    # The rest of `.terraform` records the chosen workspace and backend.
    Row(r"\.terraform/providers", prover=prove_providers),
    _cache("__pycache__", r"[^/]+\.pyc")._replace(complaint="is not bytecode"),
    _tagged_cache(r"\.pytest_cache", r"v/.+/[^./]+"),
    _tagged_cache(r"\.ruff_cache", r"(?:[0-9.]+|content)/\w+"),
    _tagged_cache(r"\.mypy_cache", r"missing_stubs|[0-9.]+/.+\.(?:json|ff|db(?:-\w+)?)"),
    _cache(
        r"\.turbo",
        r"turbo-[^/]+\.log|cache/[0-9a-f]+(?:\.tar\.zst|-\w+\.json)|cookies/[^/]+\.cookie"
        r"|daemon/[^/]+\.log[^/]*|runs/\w+\.json|preferences/tui\.json",
    )._replace(project_files=("turbo.json", "turbo.jsonc")),
    _cache(
        r"\.gradle",
        r"file-system\.probe|(?:buildOutputCleanup|configuration-cache|vcs-1|noVersion|\d+\.[^/]+)/(?:.+/)?"
        r"(?:(?:gc|cache)\.properties|[^/]*\.(?:bin|lock|work|tmp)|(?:RootProject|Libraries)[^/]*\.(?:java|class))",
    )._replace(project_files=("build.gradle*", "settings.gradle*"), small=False),
)
_NAMES = [re.compile(f"(?:[^/]*/)?(?:{row.name})") for row in _ROWS]
_ANY_NAME = re.compile(f"(?:[^/]*/)?(?:{'|'.join(row.name for row in _ROWS)})")


def row_of(path: str) -> Row | None:
    """Return the row for a directory that may be build output."""
    ending = "/".join(path.rsplit("/", 2)[1:])
    if not _ANY_NAME.fullmatch(ending):  # This is asked of every directory in a checkout.
        return None
    named = (row for row, name in zip(_ROWS, _NAMES, strict=True) if name.fullmatch(ending))
    return next((row for row in named if not row.sign or os.path.lexists(f"{path}/{row.sign}")), None)
