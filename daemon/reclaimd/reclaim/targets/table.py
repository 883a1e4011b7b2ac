"""The one table of handlers. A new shape is a row here and a row in `shapes.py`."""

from collections.abc import Container, Mapping

from reclaimd.model import Target
from reclaimd.reclaim.targets.database_handlers import FreePagesHandler, RowsHandler
from reclaimd.reclaim.targets.file_handlers import EmptyDirectoryHandler, FileHandler, TreeHandler
from reclaimd.reclaim.targets.handler import Handler
from reclaimd.reclaim.targets.shrink_handlers import RowCopiesHandler, UncompressedHandler
from reclaimd.shapes import Shape

HANDLERS: Mapping[Shape, Handler] = {
    Shape.FILE: FileHandler(),
    Shape.TREE: TreeHandler(),
    Shape.EMPTY_DIRECTORY: EmptyDirectoryHandler(),
    Shape.ROWS: RowsHandler(),
    Shape.FREE_PAGES: FreePagesHandler(),
    Shape.UNCOMPRESSED: UncompressedHandler(),
    Shape.ROW_COPIES: RowCopiesHandler(),
}


def is_present(target: Target, mounts: Container[str]) -> bool:
    """Return False only if the target is proven gone."""
    return HANDLERS[target.shape].is_present(target, mounts)
