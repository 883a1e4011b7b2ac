"""The harnesses that a row describes whole.

Their sessions are only reported, because no deletion has been tried on their programs. Their caches and old versions
may be offered.
"""

from reclaimd.sources.piles.harnesses import in_editors, standalone
from reclaimd.sources.piles.interpreter import source_of

ROWS = {row.name: row for row in (*in_editors.ROWS, *standalone.ROWS)}
SOURCES = {name: source_of(row) for name, row in ROWS.items()}
