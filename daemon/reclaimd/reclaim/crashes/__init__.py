"""Writes the receipt of an apply that was interrupted."""
