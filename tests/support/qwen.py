"""Builds Qwen Code's files."""


def populate(world):
    for session in ("a", "b"):
        record = {"sessionId": session, "cwd": str(world.home / "src/shop")}
        world.write_lines(f".qwen/projects/-src-shop/chats/{session}.jsonl", record)
    world.write(".qwen/projects/-src-shop/subagents/a/agent.jsonl")
    world.write(".qwen/projects/-src-shop/memory/MEMORY.md")
    world.write(".qwen/debug/a.txt")
