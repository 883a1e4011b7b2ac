"""Tries reclaimd's assumptions on this machine, through the real code and in a directory of its own."""
