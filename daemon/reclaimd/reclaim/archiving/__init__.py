"""Packs items into archives: before they are deleted, or before their harness deletes them."""
