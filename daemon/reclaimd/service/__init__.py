"""The long-running process, and its place in systemd and launchd."""
