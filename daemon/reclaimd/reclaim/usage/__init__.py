"""Keeps the token counts of transcripts that go."""
