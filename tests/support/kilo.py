"""Builds Kilo stores: OpenCode's 1.x tables under another root, and what Kilo adds."""

import json

from support.opencode import V1, OpenCode

BOARDS = """
    CREATE TABLE kilo_board (root_session_id TEXT PRIMARY KEY REFERENCES session ON DELETE CASCADE,
        time_updated INTEGER);
    CREATE TABLE kilo_board_message (id TEXT PRIMARY KEY, seq INTEGER, sender_session_id TEXT,
        board_root_session_id TEXT REFERENCES kilo_board ON DELETE CASCADE);"""


class Kilo(OpenCode):
    def __init__(self, world, database="kilo.db"):
        super().__init__(world, V1, root=world.home / ".local/share/kilo", database=database)
        self.database.script(BOARDS)

    def session(self, *arguments, parent=None, **options):
        """A main session has a board, and each of its subagents posts there."""
        session = super().session(*arguments, parent=parent, **options)
        for folder in ("session_diff", "session_diff_base"):
            session.paths.append(self.world.write(self.storage / f"{folder}/{session.id}.json", "[]"))
        if parent:
            post = {"id": session.id, "seq": 1, "sender_session_id": session.id, "board_root_session_id": parent.id}
            self.database.insert(("kilo_board_message", post))
        else:
            self.database.insert(("kilo_board", {"root_session_id": session.id, "time_updated": 1}))
        return session

    def upload(self, session, **share):
        record = json.dumps({"id": "a", "ingestPath": "/ingest/a", **share})
        session.paths.append(self.world.write(self.storage / f"session_share/{session.id}.json", record))


def populate(world):
    """A store with every shape of item."""
    kilo = Kilo(world)
    child = kilo.session(parent=kilo.session(), naming=[kilo.output()])
    kilo.upload(child)
    kilo.output()
    world.write(kilo.storage / "session_diff/ses_deleted.json", "[]")
    world.write(kilo.root / "log/opencode.log")
    kilo.database.leave_free(100_000)
