"""What is described by rows of data: caches, old versions, the user's own piles and the places that are only reported.

`row.py` says what a row contains, and `interpreter.py` makes a source of it. The rows are in `harnesses/` and, for
the piles that other work shares, in `shared.py`.
"""
