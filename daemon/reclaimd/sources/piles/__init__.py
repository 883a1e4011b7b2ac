"""What is described by rows of data: logs, caches, old versions and the places that are only reported."""
