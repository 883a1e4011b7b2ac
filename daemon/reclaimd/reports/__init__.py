"""What people read: text, digests and notifications."""
