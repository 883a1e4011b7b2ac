"""A folder or file for each harness."""
