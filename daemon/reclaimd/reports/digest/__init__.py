"""Renders the weekly digest."""
