"""Proves that Terraform's providers have the checksums that its lock file gives."""

import base64
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from functools import lru_cache

from reclaimd.host.cache import read_stamp
from reclaimd.host.records import FINDER_FILE
from reclaimd.host.walk import Entries
from reclaimd.sources.checkouts.build_output.proof import Proof, Unproven, files_in, hash_of, read_text

_LOCK = ".terraform.lock.hcl"
_PACKAGE_DEPTH = 5  # HOST/NAMESPACE/NAME/VERSION/PLATFORM


def prove_providers(path: str, _checkout: str) -> Proof:
    if not (checksums := set(re.findall(r'"h1:(.+?)"', read_text(os.path.normpath(f"{path}/../../{_LOCK}"))))):
        raise Unproven(f"there is no {_LOCK} with checksums to install it from")

    def edits(directory: str, entries: Entries) -> Iterator[str]:
        depth = directory[len(path) :].count("/")
        if depth == _PACKAGE_DEPTH and _checksum(directory) not in checksums:
            yield f"{directory[len(path) + 1 :]} does not match {_LOCK}"
        for name, status in files_in(path, directory, entries) if depth < _PACKAGE_DEPTH else ():
            # With a shared plugin cache, a package is a link into that.
            if not (depth == _PACKAGE_DEPTH - 1 and stat.S_ISLNK(status.st_mode)):
                yield f"Terraform did not install {name}"

    return Proof("`terraform init`", edits)


def _checksum(package: str) -> str | None:
    """Compute the `h1` checksum, a hash of the files' hashes and names. Return None if a file cannot be read."""
    paths = sorted(
        f"{top}/{name}" for top, _folders, names in os.walk(package) for name in names if name != FINDER_FILE
    )
    try:
        lines = "".join(f"{_sha256(each, read_stamp(each))}  {each[len(package) + 1 :]}\n" for each in paths)
    except OSError:
        return None
    return base64.b64encode(hashlib.sha256(os.fsencode(lines)).digest()).decode()


@lru_cache(maxsize=256)  # A provider is hundreds of megabytes, and the service scans a busy checkout often.
def _sha256(path: str, _stamp: int) -> str:
    return hash_of(path, "sha256").hex()
