"""The SQLite database of scans, plans and receipts."""
