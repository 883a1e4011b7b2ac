"""reclaimd's own SQLite database."""
