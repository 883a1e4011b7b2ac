"""Proofs that a directory holds only what a build or an install brings back."""
