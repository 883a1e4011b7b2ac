"""Renders results as text, JSON, messages and the digest."""
