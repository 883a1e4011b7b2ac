"""A file per command. Commands import their work when they run, so that `--help` stays quick."""
