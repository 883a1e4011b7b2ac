import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.bench import Bench

NAMES = [
    each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.name not in ("__main__", "bench")
]

if len(sys.argv) < 2 or sys.argv[1] not in NAMES:
    sys.exit(f"usage: python -m benchmarks {{{','.join(NAMES)}}} [ARGUMENT...]")
with tempfile.TemporaryDirectory(prefix="reclaimd-benchmark-") as base:
    import_module(f"benchmarks.{sys.argv[1]}").main(Bench(Path(base).resolve()), *sys.argv[2:])
