"""Puts back what was archived."""
