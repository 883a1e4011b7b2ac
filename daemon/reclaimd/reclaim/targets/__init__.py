"""One handler for each shape of target."""
