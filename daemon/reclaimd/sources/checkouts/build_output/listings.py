"""Reads the lists in which .NET, Maven and CMake note what a build made."""

import glob
import os
import re
from collections.abc import Iterator

from reclaimd.host.records import parse_record, path_at
from reclaimd.model import is_within
from reclaimd.sources.checkouts.build_output.proof import SLACK_NS, Unproven, newest, read_text
from reclaimd.sources.checkouts.build_output.rules import Listing

# MSBuild writes its list only when that changes, but a build that does anything writes one of these beside it.
_DOTNET_ENDS = ("*.FileListAbsolute.txt", "*.cache", "*.pdb", "*.Up2Date", "*.CopyComplete")
_NINJA_ENTRY = re.compile(r"^(\d+)\t(\d+)\t(\d+)\t([^\t]+)\t", re.MULTILINE)  # Start and end in ms, mtime, path.
_NINJA_TEMPLATE = re.compile(r"/([^/\s]+\.\w+)\.(?:in|cmake)(?=\s)")
_QUOTED_LINE = re.compile(r'^  "(.+)"$', re.MULTILINE)


def dotnet_listing(path: str, checkout: str) -> Listing:
    """List a project's `bin` and `obj`, for every configuration and framework."""
    project = os.path.dirname(path)
    assets = read_text(f"{project}/obj/project.assets.json")
    project_file = path_at(parse_record(os.fsencode(assets)), "project", "restore", "projectPath")
    if not project_file or not os.path.isfile(f"{project}/{os.path.basename(project_file)}"):
        raise Unproven("obj/project.assets.json names no project file beside it")
    made: dict[str, int] = {}
    for listing in _find(f"{project}/obj", *(f"{'*/' * depth}*.FileListAbsolute.txt" for depth in range(1, 5))):
        end = newest(_find(os.path.dirname(listing), *_DOTNET_ENDS)) + SLACK_NS
        made |= {line: end for line in read_text(listing).splitlines() if line.startswith("/")}
    # A project also gets the content files and documentation of those that it refers to.
    referred = re.findall(r'"msbuildProject": "([^"]+)/', assets)
    sources = (os.path.normpath(f"{project}/{each}/{part}") for each in (".", *referred) for part in (".", "obj"))
    return Listing(made, [each for each in sources if is_within(each, checkout)])


def maven_listing(path: str, _checkout: str) -> Listing:
    made: dict[str, int] = {}
    for listing in _find(path, "maven-status/maven-compiler-plugin/*/*/createdFiles.lst"):
        test, end = "test-" * (listing.split("/")[-3] == "testCompile"), newest([listing]) + SLACK_NS
        for name in read_text(listing).splitlines():
            made[f"{path}/{test}classes/{name}"] = end
            made[f"{path}/generated-{test}sources/{test}annotations/{name.removesuffix('.class')}.java"] = end
    archived = dict(re.findall(r"(?m)^(\w+)=(\S+)", read_text(f"{path}/maven-archiver/pom.properties")))
    if archived:
        end = newest(_find(path, "maven-status/*/*/*/*", "surefire-reports/*.xml", "maven-archiver/*")) + SLACK_NS
        stem = f"{path}/{archived.get('artifactId')}-{archived.get('version')}"
        made |= {f"{stem}{ending}": end for ending in (".jar", ".jar.original", "-sources.jar", "-tests.jar")}
    return Listing(made, [f"{os.path.dirname(path)}/src/{part}/resources" for part in ("main", "test")])


def cmake_listing(path: str, checkout: str) -> Listing:
    """List a build directory that CMake generated for make or Ninja."""
    cache = dict(re.findall(r"(?m)^(CMAKE_\w+):INTERNAL=(/.*)", read_text(f"{path}/CMakeCache.txt")))
    source = cache.get("CMAKE_HOME_DIRECTORY", "")
    if cache.get("CMAKE_CACHEFILE_DIR") != path:
        raise Unproven("its CMakeCache.txt was made for another directory")
    if is_within(source, path):
        raise Unproven("CMake was run in the source tree itself")
    if not is_within(source, checkout) or not os.path.isfile(f"{source}/CMakeLists.txt"):
        raise Unproven("its CMakeLists.txt is not in this checkout")
    makefile = read_text(f"{path}/CMakeFiles/Makefile.cmake")
    products = makefile.partition("CMAKE_MAKEFILE_PRODUCTS")[2].partition("\n  )")[0]
    # For Ninja, only the templates of configured files are listed. So those files are known by name alone.
    rerun = "".join(re.findall(r"RERUN_CMAKE \|.*\n", read_text(f"{path}/build.ninja")))
    configured = [f"{path}/CMakeCache.txt", *_quoted_paths(path, products), *_NINJA_TEMPLATE.findall(rerun)]
    made = dict.fromkeys(configured, newest([f"{path}/CMakeFiles/cmake.check_cache"]))
    # make keeps no log, so its build ends with the newest object file.
    built = [
        each
        for target in read_text(f"{path}/CMakeFiles/TargetDirectories.txt").splitlines()
        for each in _quoted_paths(target.rpartition("/CMakeFiles/")[0], read_text(f"{target}/cmake_clean.cmake"))
    ]
    made |= dict.fromkeys(built, newest(each for each in built if each.endswith(".o")) + SLACK_NS)
    for start, end, mtime, name in _NINJA_ENTRY.findall(read_text(f"{path}/.ninja_log")):
        made[os.path.join(path, name)] = int(mtime) + (int(end) - int(start) + 1000) * 10**6
    inputs = re.findall(rf'{re.escape(source)}/[^\s"]+', makefile + rerun)
    return Listing(made, sorted({source, *map(os.path.dirname, inputs)}))


def _quoted_paths(directory: str, script: str) -> Iterator[str]:
    return (os.path.normpath(os.path.join(directory, name)) for name in _QUOTED_LINE.findall(script))


def _find(directory: str, *patterns: str) -> Iterator[str]:
    return (path for pattern in patterns for path in glob.glob(f"{glob.escape(directory)}/{pattern}"))
