"""Proves that Terraform's providers have the checksums that its lock file gives."""

import base64
import hashlib
import os
import re
import stat
from collections.abc import Iterator

from reclaimd.host.records import FINDER_FILE
from reclaimd.host.walk import Entries
from reclaimd.sources.checkouts.build_output.proof import Proof, Unproven, files_in, hash_of, read_text

_LOCK = ".terraform.lock.hcl"
_PACKAGE_DEPTH = 5  # HOST/NAMESPACE/NAME/VERSION/PLATFORM


def prove_providers(path: str, _checkout: str) -> Proof:
    if not (checksums := set(re.findall(r'"h1:(.+?)"', read_text(os.path.normpath(f"{path}/../../{_LOCK}"))))):
        raise Unproven(f"there is no {_LOCK} with checksums to install it from")
    if '"' in read_text(f"{os.path.dirname(path)}/plugin_path"):  # A JSON list of folders.
        raise Unproven("it was installed with `-plugin-dir`, and that folder may no longer have these providers")

    def edits(directory: str, entries: Entries) -> Iterator[str]:
        depth = directory[len(path) :].count("/")
        if depth == _PACKAGE_DEPTH and _checksum(directory) not in checksums:
            yield f"{directory[len(path) + 1 :]} does not match {_LOCK}"
        for name, status in files_in(path, directory, entries) if depth < _PACKAGE_DEPTH else ():
            # With a shared plugin cache, a package is a link into that.
            if not (depth == _PACKAGE_DEPTH - 1 and stat.S_ISLNK(status.st_mode)):
                yield f"Terraform did not install {name}"

    # A provider is hundreds of megabytes.
    return Proof("`terraform init`", edits, costly_inputs=" ".join(sorted(checksums)))


def _checksum(package: str) -> str:
    """Compute the `h1` checksum, a hash of the files' hashes and names. Raises OSError."""
    paths = sorted(
        f"{top}/{name}" for top, _folders, names in os.walk(package) for name in names if name != FINDER_FILE
    )
    lines = "".join(f"{hash_of(each, 'sha256').hex()}  {each[len(package) + 1 :]}\n" for each in paths)
    return base64.b64encode(hashlib.sha256(os.fsencode(lines)).digest()).decode()
