"""Shows what coding agents leave on disk, and deletes only what its user approved. No module is public API."""

__version__ = "0.3.0"
