"""The format of archives."""
