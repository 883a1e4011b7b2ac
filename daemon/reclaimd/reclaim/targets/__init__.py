"""One handler for each shape of target. `handler.py` says what a handler does, and `table.py` lists them."""
