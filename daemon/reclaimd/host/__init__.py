"""Read-only views of the machine."""
