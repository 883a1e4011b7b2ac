"""reclaimd's own archives, as a source of items and of conversations to read."""
