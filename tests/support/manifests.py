"""Changes a stored manifest into what another release would have stored."""

import json
import sqlite3
import zlib
from contextlib import closing


def rewrite_manifest(world, change):
    with closing(sqlite3.connect(world.state / "history.db")) as db, db:
        stored = json.loads(zlib.decompress(db.execute("SELECT manifest FROM plans").fetchone()[0]))
        change(stored)
        db.execute("UPDATE plans SET manifest = ?", (zlib.compress(json.dumps(stored).encode()),))
