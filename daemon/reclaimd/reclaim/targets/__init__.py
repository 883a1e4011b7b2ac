"""Verifies and removes targets. `actions.py` chooses the code for each shape."""
