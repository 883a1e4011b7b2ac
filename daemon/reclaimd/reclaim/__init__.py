"""The only code that changes user data."""
