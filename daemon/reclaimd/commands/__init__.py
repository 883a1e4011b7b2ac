"""What a command or a job does, where that takes several layers."""
