"""What the builders of stores that are databases share."""

import sqlite3
import subprocess
import sys
from contextlib import closing

_HOLD = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript(sys.argv[2])
print(flush=True)
sys.stdin.read()
"""


class Database:
    def __init__(self, world, path, schema):
        self.world, self.path = world, path
        path.parent.mkdir(parents=True, exist_ok=True)
        self.script(f"PRAGMA journal_mode = WAL; {schema}")

    def script(self, statements):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; {statements}")

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            return connection.execute(statement, parameters).fetchall()

    def insert(self, *rows):
        """Each is a table and its values by column."""
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            for table, row in rows:
                columns, marks = ", ".join(row), ", ".join("?" * len(row))
                connection.execute(f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({marks})", [*row.values()])

    def dump(self):
        with closing(sqlite3.connect(self.path)) as connection:
            return [line for line in connection.iterdump() if "sqlite_sequence" not in line]

    def rows_naming(self, key):
        return [line for line in self.dump() if f"'{key}'" in line]

    def leave_free(self, size_bytes):
        self.script(f"CREATE TABLE dropped AS SELECT zeroblob({size_bytes}); DROP TABLE dropped")

    def hold(self, script="SELECT count(*) FROM sqlite_master", *, name=None):
        """Start a process that runs the script and then keeps its connection open. `name` is the program it seems."""
        program = [self.world.write(self.world.base / name, _HOLD)] if name else ["-c", _HOLD]
        command = [sys.executable, *program, self.path, script]
        process = self.world.own(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert process.stdout.readline()
        return process
