"""Harnesses whose sessions are measured and never offered, because no deletion has been tried on their programs."""
