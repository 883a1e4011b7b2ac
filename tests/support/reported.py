"""The stores of report-only harnesses, written out from their documentation and never from the table."""

import hashlib
from string import Template

PRIVATE = "settings, keys or memory"  # The content of each file that must belong to no item.
_KIRO = "$apps/Kiro/User"

LAYOUTS = {
    "kiro": {
        f"{_KIRO}/workspaceStorage/1/workspace.json": '{"folder": "file://$shop"}',
        f"{_KIRO}/globalStorage/kiro.kiroagent/$shop_hash/a.chat": "{}",
        f"{_KIRO}/globalStorage/kiro.kiroagent/0123456789abcdef0123456789abcdef/b.chat": "{}",
        f"{_KIRO}/globalStorage/kiro.kiroagent/config.json": PRIVATE,
        ".kiro/sessions/cli/c.json": "{}",
        ".kiro/sessions/cli/c.jsonl": "{}",
        ".kiro/sessions/5f1e/sess_d/session.json": '{"workspacePaths": ["$shop", "/srv/api"]}',
        ".kiro/settings/mcp.json": PRIVATE,
    },
    "openclaw": {
        ".openclaw/agents/main/agent/openclaw-agent.sqlite": "rows",
        ".openclaw/agents/main/agent/openclaw-agent.sqlite-wal": "rows",
        ".openclaw/agents/main/agent/auth-profiles.json": PRIVATE,
        ".openclaw/agents/work/sessions/a.jsonl": "{}",
        ".openclaw/workspace/SOUL.md": PRIVATE,
    },
    "kimi": {
        ".kimi-code/sessions/wd_shop_1/a/state.json": '{"workDir": "$shop"}',
        ".kimi-code/sessions/wd_shop_1/b/agents/main/wire.jsonl": "{}",
        ".kimi-code/credentials/kimi.json": PRIVATE,
    },
    "vibe": {
        ".vibe/logs/session/session_a/meta.json": '{"environment": {"working_directory": "$shop"}}',
        ".vibe/logs/session/session_b/messages.jsonl": "{}",
        ".vibe/.env": PRIVATE,
    },
    "crush": {
        ".local/share/crush/projects.json": '{"projects": [{"path": "$shop", "data_dir": "$shop/.crush"}]}',
        ".local/share/crush/crush.json": PRIVATE,
        "src/shop/.crush/crush.db": "rows",
        "src/shop/.crush/logs/crush.log": "started",
        "src/shop/.crush/commands/review.md": PRIVATE,
    },
    "antigravity": {
        ".gemini/antigravity/brain/a/task.md": "a plan",
        ".gemini/antigravity/conversations/a.pb": "turns",
        ".gemini/antigravity/browser_recordings/a/1.jpg": "a frame",
        ".gemini/antigravity/mcp_config.json": PRIVATE,
        ".gemini/antigravity-cli/conversations/b.db": "turns",
        ".gemini/antigravity-browser-profile/Default/History": "pages",
    },
    "droid": {
        ".factory/sessions/-src-shop/a.jsonl": '{"type": "session_start", "cwd": "$shop"}\n{}\n',
        ".factory/sessions/-src-shop/a.settings.json": "{}",
        ".factory/sessions/b.jsonl": "{}",
        ".factory/auth.json": PRIVATE,
    },
    "amp": {
        ".local/share/amp/threads/T-a.json": "{}",
        ".local/share/amp/threads/T-b.json": "{}",
        ".local/share/amp/secrets.json": PRIVATE,
    },
    "zed": {
        "$zed/threads/threads.db": "rows",
        "$zed/db/0-stable/db.sqlite": PRIVATE,
    },
    "continue": {
        ".continue/sessions/0b8e6c1a-7d5f-4c3e-9a21-5f0d3c7e1b42.json": "{}",
        ".continue/sessions/sessions.json": "[]",
        ".continue/index/globalContext.json": PRIVATE,
    },
    "claude_desktop": {
        "$apps/Claude/vm_bundles/claudevm.bundle/rootfs.img": "a disk",
        "$apps/Claude/claude_desktop_config.json": PRIVATE,
    },
    "claude_mem": {
        ".claude-mem/claude-mem.db": "rows",
        ".claude-mem/chroma/index.bin": "vectors",
        ".claude-mem/settings.json": PRIVATE,
    },
    "playwright": {
        "$caches/ms-playwright-mcp/mcp-chrome-1a2b3c4/Default/History": "pages",
        "$caches/ms-playwright/mcp-chrome-1a2b3c4/Default/History": "pages",
        "$caches/ms-playwright/chromium-1200/chrome": PRIVATE,
    },
}
_FOLDERS = {
    "linux": {"apps": ".config", "caches": ".cache", "zed": ".local/share/zed"},
    "darwin": {
        "apps": "Library/Application Support",
        "caches": "Library/Caches",
        "zed": "Library/Application Support/Zed",
    },
}


def populate(world, name):
    shop = world.home / "src/shop"
    words = _FOLDERS[world.platform] | {"shop": shop, "shop_hash": hashlib.sha256(bytes(shop)).hexdigest()[:32]}
    for path, content in LAYOUTS[name].items():
        world.write(Template(path).substitute(words), Template(content).substitute(words))
