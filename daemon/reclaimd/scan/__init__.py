"""Finds what is on disk, and judges it."""
