"""A heavy user's stores, made up, in the shapes that the real programs write."""

import json
import os
import random
import time
import uuid

PROJECTS = 200
SESSIONS = {"claude": 5000, "codex": 2000, "opencode": 1000}
PROSE = "a line of what the model said, and then another. " * 430


def write_store(bench, scale=1.0):
    """About 186,000 files at scale 1, idle for 3 to 120 days. Returns each session's record."""
    rng, now = random.Random(0), time.time()
    projects = [bench.home / f"src/p{number}" for number in range(PROJECTS)]
    for project in projects:
        project.mkdir(parents=True)
    records = []
    for harness, files_of in (("claude", _claude), ("codex", _codex), ("opencode", _opencode)):
        for number in range(int(SESSIONS[harness] * scale)):
            at, key = now - rng.uniform(3, 120) * 86400, str(uuid.UUID(int=rng.getrandbits(128), version=4))
            for path, lines in files_of(bench, number, key, projects, at):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(path, "w") as file:
                    file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
                os.utime(path, (at, at))
            records.append(path)
    for top in stores(bench):
        for folder, folders, files in os.walk(top, topdown=False):
            latest = max(os.lstat(f"{folder}/{name}").st_mtime for name in folders + files)
            os.utime(folder, (latest, latest))
    return records


def stores(bench):
    homes = [bench.home / name for name in (".claude", ".codex", ".local/share/opencode")]
    return [*homes, bench.tmp / f"claude-{os.getuid()}"]


def main(bench, scale="1"):
    sessions = len(write_store(bench, float(scale)))
    files = sum(len(names) for top in stores(bench) for _folder, _folders, names in os.walk(top))
    print(f"{sessions:,} sessions in {files:,} files; du -s takes {bench.median(['du', '-s', *stores(bench)])}")


def _stamp(at):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(at))


def _claude(bench, number, key, projects, at):
    project, root = str(projects[number % PROJECTS]), f"{bench.home}/.claude"
    name = "".join(letter if letter.isalnum() else "-" for letter in project)
    folder = f"{root}/projects/{name}/{key}"
    common = {"timestamp": _stamp(at), "cwd": project, "sessionId": key}
    asked = {"type": "user", "message": {"role": "user", "content": f"Task {number}"}, **common}
    answered = {"type": "assistant", "message": {"role": "assistant", "content": PROSE[:5000]}, **common}
    for index in range(10):
        yield f"{root}/file-history/{key}/{index:016x}@v1", ["before"]
        yield f"{bench.tmp}/claude-{os.getuid()}/{name}/{key}/scratchpad/{index}.txt", ["note"]
    for index in range(3):
        yield f"{folder}/tool-results/{index}.txt", ["output"]
    for agent in ("a", "b") if number % 3 == 0 else ():
        yield f"{folder}/subagents/agent-{agent}{key[:8]}.jsonl", [asked, answered]
        yield f"{folder}/subagents/agent-{agent}{key[:8]}.meta.json", [{}]
    yield f"{root}/debug/{key}.txt", ["debug"]
    titled = {"type": "ai-title", "aiTitle": f"Title {number}"}
    yield f"{folder}.jsonl", [{"type": "mode", "sessionId": key}, asked, *[answered] * 8, titled]


def _codex(bench, number, key, projects, at):
    meta = {"id": key, "cwd": str(projects[number % PROJECTS]), "base_instructions": {"text": PROSE[:21000]}}
    asked = {"type": "item_completed", "item": {"type": "UserMessage", "content": [{"text": f"Task {number}"}]}}
    lines = [("session_meta", meta), ("event_msg", asked), *[("response_item", {"text": PROSE[:5000]})] * 4]
    name = time.strftime(f"%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{key}.jsonl", time.gmtime(at))
    records = [{"timestamp": _stamp(at), "type": kind, "payload": payload} for kind, payload in lines]
    yield f"{bench.home}/.codex/sessions/{name}", records


def _opencode(bench, number, _key, projects, at):
    """Three of every four are subagents of the fourth."""
    storage, session = f"{bench.home}/.local/share/opencode/storage", f"ses_{number:026}"
    family, times = number // 4, {"created": int(at * 1000), "updated": int(at * 1000)}
    scope, project = f"{family % 20:040}", str(projects[family % 20])
    yield f"{storage}/project/{scope}.json", [{"id": scope, "worktree": project, "vcs": "git", "time": times}]
    yield f"{storage}/session_diff/{session}.json", [[]]
    for turn in range(10):
        message, role = f"msg_{number:024}{turn:02}", ("user", "assistant")[turn % 2]
        header = {"id": message, "sessionID": session, "role": role, "time": times | {"completed": times["updated"]}}
        yield f"{storage}/message/{session}/{message}.json", [header]
        for part in (f"prt_{number:022}{turn:02}{index:02}" for index in range(4)):
            body = {"id": part, "sessionID": session, "messageID": message, "type": "text", "text": PROSE[:200]}
            yield f"{storage}/part/{message}/{part}.json", [body]
    record = {"id": session, "projectID": scope, "directory": project, "title": f"Task {number}", "time": times}
    parent = {"parentID": f"ses_{family * 4:026}"} if number % 4 else {}
    yield f"{storage}/session/{scope}/{session}.json", [record | parent]
