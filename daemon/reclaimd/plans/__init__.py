"""Manifests, plan files and their approval."""
