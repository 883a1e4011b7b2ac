"""The format of archives, and the catalogue of those on disk."""
