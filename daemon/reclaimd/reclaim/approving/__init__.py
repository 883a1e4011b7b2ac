"""What a command needs in order to preview a plan, submit it and wait for its receipt."""
