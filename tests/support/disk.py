"""What `du` says."""

import subprocess


def du(*paths):
    """Allocated bytes, to the kibibyte. What two of the paths share counts once."""
    tops = [str(path) for path in paths if not any(str(path).startswith(f"{other}/") for other in paths)]
    if not tops:
        return 0
    listing = subprocess.run(["du", "-skc", *dict.fromkeys(tops)], check=True, capture_output=True).stdout
    return int(listing.splitlines()[-1].split()[0]) * 1024
