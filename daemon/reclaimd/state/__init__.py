"""reclaimd's own files: the state directory, the history, the item index, pins and the reserve."""
