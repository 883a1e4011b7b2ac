"""Worktrees, clones and their build output."""
