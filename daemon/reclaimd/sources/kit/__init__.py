"""The readers that sources share."""
