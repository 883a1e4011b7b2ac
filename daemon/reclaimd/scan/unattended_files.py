"""Lists the files that may set something up to run: agents' settings, hooks, services and the like."""

from itertools import product

# These record where a linked extension of Gemini CLI or Qwen Code, or a local marketplace of Claude Code, lies.
INSTALL_RECORDS = ("-extension-install.json", "known_marketplaces.json")
# Each is a folder, as in `kit/locations.py`, and globs below it. These hold MCP servers or services.
_IN_APPS = (
    "Claude/claude_desktop_config.json",
    *("*/User/mcp.json", "*/User/settings.json", "*/User/profiles/*/mcp.json"),  # VS Code and its forks.
    "*/User/globalStorage/*/settings/*mcp_settings.json",  # Cline, Roo Code and Kilo Code.
)
IN_AGENT_HOME = (
    *(".claude.json", "*config.toml", "config.yaml", "*config.json", "settings*.json", "*mcp*.json"),
    *("settings/*mcp*.json", "data/settings/*mcp*.json", "agents/*", "skills/*/SKILL.md", "mcpServers/*"),
    *("extensions/*/*-extension.json", "antigravity/mcp_config.json", "hooks.json", "hooks/*.json"),
    *("extensions/*/.*-extension-install.json", "plugins/known_marketplaces.json"),
)
_IN_CONFIG = (
    *("opencode/*.json*", "kilo/*.json*", "goose/config.yaml", "zed/settings.json", "crush/crush.json"),
    *("amp/settings.json*", "mcp/mcp.json", "github-copilot/*/mcp.json"),
    *("systemd/user/*", "systemd/user/*.d/*", "systemd/user/*.wants/*@*"),
    *("containers/systemd/*", "autostart/*.desktop"),
)
AGENT_HOMES = (
    *("~/.claude*", "~/.codex*", "~/.gemini*", "~/.qwen*", "~/.copilot*", "~/.pi/agent", "~/.cline", "~/.cursor"),
    *("~/.kiro", "~/.kimi*", "~/.vibe", "~/.factory", "~/.continue", "~/.codeium/windsurf", "~/.openclaw"),
    *("~/.agents", *(f"<config>/{name}" for name in ("agents", "opencode", "kilo", "goose", "crush", "amp"))),
)
# What an agent loads from its home, or from a hidden folder of a project. People often keep these elsewhere, by a link.
LOADED = (
    "*.md",
    *(f"{name}/*" for name in ("skill*", "command*", "prompts", "rules", "extensions", "plugin*", "hooks", "tool*")),
    *("agent*/*", "output-styles/*", "command*/*/*"),
)
PLACES = {
    "~": (".claude.json", ".mcp.json", ".openclaw/openclaw.json", ".*-server*/data/User/mcp.json"),
    "~/Library/Application Support": _IN_APPS,
    "~/Library/LaunchAgents": ("*.plist",),
    "<config>": (*_IN_APPS, *_IN_CONFIG),
    "~/.config": (*_IN_APPS, *_IN_CONFIG),  # The service manager need not share this shell's variables.
    "<data>": ("systemd/user/*", "systemd/user/*.d/*"),
}
IN_PROJECT = (
    *(".mcp.json", ".*/mcp*.json", ".kiro/settings/mcp.json", ".codex/config.toml", ".vibe/config.toml"),
    *(".gemini/settings.json", ".qwen/settings.json", ".zed/settings.json", ".vscode/settings.json"),
    *("opencode.json*", ".opencode/opencode.json*", "kilo.json*", "crush.json", ".crush.json"),
    ".continue/mcpServers/*",
)
PROJECT_HOOKS = (
    *(".claude/settings*.json", ".*/hooks.json", ".github/hooks/*.json", ".claude/agents/*.md"),
    *(".pi/settings.json", ".git/hooks/*", ".githooks/*", ".husky/*"),
)
GIT_CONFIGS = ("~/.gitconfig", "<config>/git/config")
_AGENTS_FOLDERS = (".agents", ".claude", ".codex", ".gemini", ".qwen", ".opencode", ".pi", ".cursor", ".github")
LOADED_IN_PROJECT = tuple(map("/".join, product(_AGENTS_FOLDERS, LOADED)))
FOR_SESSIONS = (*PROJECT_HOOKS, *LOADED_IN_PROJECT, ".git/config")  # Nothing uses these while their project is idle.
IN_SYSTEM = (
    *("etc/crontab", "etc/cron.d/*", "etc/systemd/user/*", "etc/systemd/system/*.service"),
    *("etc/cron.*ly/*", "etc/systemd/system/*.service.d/*", "etc/codex/*.toml", "etc/claude-code/*.json"),
    *("Library/LaunchAgents/*.plist", "Library/LaunchDaemons/*.plist"),
)
