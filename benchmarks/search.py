"""`show` and `list --grep` on one long transcript, of 2,000 MB unless another size is given."""

import json
import uuid

from benchmarks.bench import reclaimd
from benchmarks.store import PROSE


def main(bench, megabytes="2000"):
    key = str(uuid.uuid4())
    path = bench.home / f".claude/projects/-src-shop/{key}.jsonl"
    path.parent.mkdir(parents=True)
    turns = [
        ("user", "Go on"),
        ("user", [{"type": "tool_result", "content": PROSE[:8000]}]),
        ("assistant", [{"type": "text", "text": PROSE[:1000]}]),
    ]
    records = ({"type": role, "message": {"content": content}, "cwd": "/src/shop"} for role, content in turns)
    exchange = "".join(json.dumps(record) + "\n" for record in records)
    with path.open("w") as file:
        file.writelines(exchange for _number in range(int(megabytes) * 10**6 // len(exchange)))
    bench.cost(reclaimd("scan"))
    print(f"show:                {bench.median(reclaimd('show', key), runs=3)}")
    # The second has no ASCII, so every line that may be a turn is parsed.
    for name, text in (("an absent word", "deadlock"), ("absent Cyrillic", "ошибка")):
        print(f"{name + ':':<20} {bench.median(reclaimd('list', '--grep', text), runs=3)}")
