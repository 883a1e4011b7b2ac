from reclaimd.cli.app import run

run()
