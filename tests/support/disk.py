"""What `du` says, and a disk that is nearly full."""

import os
import shutil
import subprocess


def du(*paths):
    """Allocated bytes, to the kibibyte. What two of the paths share counts once."""
    tops = [str(path) for path in paths if not any(str(path).startswith(f"{other}/") for other in paths)]
    if not tops:
        return 0
    listing = subprocess.run(["du", "-skc", *dict.fromkeys(tops)], check=True, capture_output=True).stdout
    return int(listing.splitlines()[-1].split()[0]) * 1024


def leave_room(disk, free_bytes):
    """Fill a test's own small filesystem until that much is free."""
    assert os.path.ismount(disk)
    (filler := disk / "filler").write_bytes(b"")
    filler.write_bytes(bytes(shutil.disk_usage(disk).free - free_bytes))
