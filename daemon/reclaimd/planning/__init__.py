"""From stores to verdicts, manifests and plan files."""
