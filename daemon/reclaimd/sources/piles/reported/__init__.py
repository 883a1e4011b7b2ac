"""Harnesses that are measured and never offered, because no deletion has been checked against their programs.

Each is a row of `table.py`. `row.py` says what a row holds, and `interpreter.py` makes a source of it.
"""
