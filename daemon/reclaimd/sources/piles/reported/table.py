"""The report-only harnesses, a row each."""

from reclaimd.kinds import Kind
from reclaimd.sources.base import Pile
from reclaimd.sources.piles.cursor_database import advise_on_database
from reclaimd.sources.piles.editors import extension_locations, user_locations, vscode_locations
from reclaimd.sources.piles.interpreter import source_of
from reclaimd.sources.piles.npx import ZED_AGENTS
from reclaimd.sources.piles.offers import other_than_bytecode
from reclaimd.sources.piles.reported.cline import advise_on_checkpoints, checkpoints_workspace, task_workspace
from reclaimd.sources.piles.reported.crush import crush_project, locate_crush_projects
from reclaimd.sources.piles.reported.cursor import AGENT_VERSIONS
from reclaimd.sources.piles.reported.workspaces import (
    EDITOR,
    EDITOR_WORKSPACES,
    editor_folder,
    half_sha256,
    md5_or_slug,
    named_after,
    own_name,
    recorded,
    root_name,
)
from reclaimd.sources.piles.row import About, Offer, Part, Place, Row

_CLINE, _ROO = "saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline"
_HEX_32 = "[0-9a-f]" * 32
_UNTRIED = "That is untried with the program, so keep a copy"
_PROFILE_REMEDY = "close that browser and delete the folder. Its sign-ins are lost"
_PROFILES = Part(("mcp-*/",), title="Browser profile", workspace=own_name, kind=Kind.SCRATCHPAD)
_CREW_BYTECODE = Offer("", "pycache", lambda _look, _path: About("Kiro Crew's bytecode"), strangers=other_than_bytecode)


def _database(path: str) -> tuple[str, ...]:
    """Return the patterns of a SQLite database: its side files, then itself."""
    return tuple(path + suffix for suffix in ("-wal", "-shm", ".backup", ""))


_ROWS = (
    Row(
        name="vscode",
        label="VS Code Copilot Chat",
        extensions=("github.copilot-chat", "github.copilot"),
        remedy="delete chats from the session list of VS Code's Chat view",
        places=(
            Place(
                EDITOR,
                vscode_locations(),
                owned=False,
                parts=(
                    Part(("globalStorage/emptyWindowChatSessions/*",), noun="chat"),
                    Part(
                        ("chatSessions/*", "chatEditingSessions/*", "GitHub.copilot-chat/transcripts/*"),
                        noun="chat",
                        folders=EDITOR_WORKSPACES,
                        workspace=editor_folder,
                    ),
                ),
            ),
        ),
    ),
    Row(
        name="cursor",
        label="Cursor",
        programs=("cursor",),
        remedy='run "Developer: Delete Old Chats…" in Cursor (Archive only hides a chat)',
        places=(
            Place(
                EDITOR,
                user_locations("Cursor"),
                owned=False,
                parts=(
                    Part(
                        (*_database("globalStorage/conversation-search.db"), *_database("globalStorage/state.vscdb")),
                        title="Editor chats of all workspaces",
                        advise=lambda item, look: advise_on_database(item, look.reader),
                    ),
                    Part(
                        _database("state.vscdb"),
                        title="Workspace state and chat list",
                        folders=EDITOR_WORKSPACES,
                        workspace=editor_folder,
                    ),
                ),
            ),
            Place(
                "agent",
                ("$CURSOR_CONFIG_DIR", "~/.cursor", "<config>/cursor"),
                parts=(
                    Part(("*",), noun="command-line chat", folders="chats/*/", workspace=named_after(md5_or_slug)),
                    Part(
                        ("agent-transcripts/*",),
                        noun="text transcript",
                        folders="projects/*/",
                        workspace=named_after(md5_or_slug),
                    ),
                ),
            ),
            Place("versions", ("~/.local/share/cursor-agent/versions",), offers=(AGENT_VERSIONS,)),
        ),
        piles=(
            Pile("extensions", "Cursor's installed extensions. Uninstall those you do not use in its Extensions view."),
            Pile("worktrees", "Checkouts that Cursor made for its agents. They may hold the only copy of your work."),
            Pile("ai-tracking", "Cursor's record of the code that its agents wrote."),
        ),
    ),
    Row(
        name="cline",
        label="Cline",
        programs=("cline",),
        extensions=(_CLINE,),
        subject="the editor extension's tasks and checkpoints",
        remedy="delete tasks in Cline's History view (checkpoints go only with the last task)",
        places=(
            Place(
                "extension",
                extension_locations(_CLINE),
                parts=(
                    Part(("tasks/*/",), noun="task", workspace=task_workspace),
                    Part(
                        ("checkpoints/*/",),
                        title="Checkpoints",
                        workspace=checkpoints_workspace,
                        advise=advise_on_checkpoints,
                    ),
                ),
            ),
        ),
    ),
    Row(
        name="roo",
        label="Roo Code",
        programs=("roo",),
        extensions=(_ROO,),
        remedy="delete tasks in Roo Code's History view",
        places=(
            Place(
                "extension",
                extension_locations(_ROO),
                parts=(Part(("tasks/*/",), noun="task", workspace=recorded("history_item.json", "workspace")),),
            ),
        ),
        piles=(Pile("checkpoints", "Undo history from older releases of Roo Code, with copies of uncommitted files."),),
    ),
    Row(
        name="kiro",
        label="Kiro",
        programs=("kiro", "kiro-cli"),
        remedy=f"quit Kiro and delete those that you no longer need. {_UNTRIED}",
        places=(
            Place(
                "extension",
                user_locations("Kiro", below="/globalStorage/kiro.kiroagent"),
                parts=(
                    Part(
                        (f"{_HEX_32}/",),
                        title="Editor chats and run logs",
                        workspace=named_after(half_sha256),
                        remedy="quit Kiro and delete the whole kiro.kiroagent folder, as its makers advise. "
                        "Every chat in it is lost, and you must sign in again",
                    ),
                ),
            ),
            Place(EDITOR, user_locations("Kiro"), owned=False),
            Place(
                "sessions",
                ("~/.kiro/sessions",),
                parts=(
                    Part(("cli/*",), noun="command-line session"),
                    Part(
                        ("sess_*/",),
                        noun="session",
                        folders="*/",
                        workspace=recorded("sess_*/session.json", "workspacePaths", or_name=True),
                    ),
                ),
            ),
            Place("crew cache", ("~/.kiro/crew/cache",), offers=(_CREW_BYTECODE,), owned=False),
        ),
    ),
    Row(
        name="openclaw",
        label="OpenClaw",
        programs=("openclaw",),
        remedy="run OpenClaw's own cleanup, which applies the limits in its session.maintenance setting",
        command="openclaw sessions cleanup --all-agents",
        places=(
            Place(
                "store",
                ("$OPENCLAW_STATE_DIR | ~/.openclaw",),
                parts=(
                    Part(
                        ("sessions/*", *_database("agent/openclaw-agent.sqlite")),
                        title="An agent's sessions",
                        folders="agents/*/",
                        workspace=own_name,
                    ),
                ),
            ),
        ),
        piles=(Pile("workspace*", "An OpenClaw agent's working files and memory. They may be your only copy."),),
    ),
    Row(
        name="kimi",
        label="Kimi Code",
        programs=("kimi",),
        remedy="quit Kimi Code and delete its sessions folder and session_index.jsonl, as its manual says. "
        "Every session is lost, with its plans and scheduled tasks",
        places=(
            Place(
                "store",
                ("$KIMI_CODE_HOME | ~/.kimi-code",),
                parts=(
                    Part(
                        ("*/",),
                        noun="session",
                        folders="sessions/*/",
                        workspace=recorded("*/state.json", "workDir", or_name=True),
                    ),
                ),
            ),
        ),
        piles=(Pile("bin", "Programs that Kimi Code has downloaded."),),
    ),
    Row(
        name="vibe",
        label="Mistral Vibe",
        programs=("vibe",),
        remedy=f"quit Mistral Vibe and delete old folders in logs/session, which are its conversations. {_UNTRIED}",
        places=(
            Place(
                "store",
                ("$VIBE_HOME | ~/.vibe",),
                parts=(
                    Part(
                        ("logs/session/*/",),
                        noun="session",
                        workspace=recorded("meta.json", "environment", "working_directory"),
                    ),
                ),
            ),
        ),
    ),
    Row(
        name="crush",
        label="Crush",
        programs=("crush",),
        remedy="run `crush session delete ID` in the project. The database reuses the room, but may not shrink",
        more_roots=locate_crush_projects,
        places=(
            Place("store", ("$CRUSH_GLOBAL_DATA | <data>/crush",)),
            Place(
                "project",
                (),
                in_project=True,
                parts=(
                    Part(_database("crush.db"), title="Sessions", workspace=crush_project),
                    Part(
                        ("logs/crush*.log*",),
                        title="Logs",
                        workspace=crush_project,
                        kind=Kind.LOG,
                        remedy="quit Crush and delete its log files",
                    ),
                ),
            ),
        ),
    ),
    Row(
        name="antigravity",
        label="Antigravity",
        programs=("antigravity", "agy"),
        remedy="delete conversations from the history in Antigravity",
        places=(
            Place(
                "store",
                ("~/.gemini/antigravity*",),
                parts=(
                    Part(("brain/*/", "conversations/*"), noun="conversation", workspace=root_name),
                    Part(
                        ("browser_recordings/*/",),
                        noun="browser recording",
                        workspace=root_name,
                        kind=Kind.SCRATCHPAD,
                        remedy="quit Antigravity and delete the recordings that you no longer need",
                    ),
                ),
            ),
            Place(
                "browser",
                ("~/.gemini/antigravity-browser-profile",),
                parts=(Part(("*",), title="Browser profile", kind=Kind.SCRATCHPAD, remedy=_PROFILE_REMEDY),),
            ),
        ),
    ),
    Row(
        name="droid",
        label="Factory Droid",
        programs=("droid",),
        remedy=f"quit Droid and delete old sessions, each a .jsonl with its .settings.json. {_UNTRIED}",
        places=(
            Place(
                "store",
                ("$FACTORY_HOME_OVERRIDE/.factory | ~/.factory",),
                parts=(
                    Part(
                        ("*",),
                        noun="session",
                        folders="sessions/*/",
                        workspace=recorded("*.jsonl", "cwd", or_name=True),
                    ),
                    Part(("sessions/*.jsonl", "sessions/*.settings.json"), noun="session"),
                ),
            ),
        ),
    ),
    Row(
        name="amp",
        label="Amp",
        programs=("amp",),
        remedy=f"quit Amp and delete the files of old threads. {_UNTRIED}",
        places=(Place("store", ("$AMP_DATA_HOME | <data>/amp",), parts=(Part(("threads/*.json",), noun="thread"),)),),
    ),
    Row(
        name="zed",
        label="Zed",
        remedy="delete threads from the history of Zed's Agent Panel. The database reuses the room, but may not shrink",
        places=(
            Place(
                "threads",
                ("<data>/zed/threads", "~/Library/Application Support/Zed/threads"),
                parts=(Part(_database("threads.db"), title="Agent threads"),),
            ),
            Place(
                "node",
                ("<data>/zed/node", "~/Library/Application Support/Zed/node"),
                offers=(ZED_AGENTS, ZED_AGENTS._replace(folders="node-*/cache/_npx")),
                owned=False,
            ),
        ),
    ),
    Row(
        name="continue",
        label="Continue",
        programs=("cn",),
        remedy="delete sessions in Continue's History view",
        places=(
            # The pattern matches ids, but not the list, sessions.json.
            Place(
                "store", ("$CONTINUE_GLOBAL_DIR | ~/.continue",), parts=(Part(("sessions/*-*.json",), noun="session"),)
            ),
        ),
        piles=(
            Pile(
                "index", "Continue's index of your code. Do not delete all of it: globalContext.json can hold tokens."
            ),
        ),
    ),
    Row(
        name="claude_desktop",
        label="Claude Desktop",
        remedy="remove the sessions that you no longer need in Claude Desktop. Leave these files in place, "
        "since they contain its sessions' data",
        places=(
            Place(
                "bundles",
                ("<apps>/Claude/vm_bundles",),
                parts=(Part(("*.bundle/",), title="Virtual machine", workspace=own_name),),
            ),
        ),
    ),
    Row(
        name="claude_mem",
        label="claude-mem",
        remedy="uninstall claude-mem and delete its folder. That memory is then lost for good",
        places=(
            Place(
                "store",
                ("$CLAUDE_MEM_DATA_DIR | ~/.claude-mem",),
                parts=(Part(("chroma", *_database("claude-mem.db")), title="Memory of past sessions"),),
            ),
        ),
        piles=(Pile("logs", "The logs of claude-mem's worker."),),
    ),
    Row(
        name="playwright",
        label="Playwright MCP",
        remedy=_PROFILE_REMEDY,
        places=(
            Place(
                "profiles",
                ("<cache>/ms-playwright-mcp", "~/Library/Caches/ms-playwright-mcp"),
                parts=(_PROFILES,),
            ),
            # Earlier releases kept them beside the browsers of the user's own tests.
            Place(
                "browsers",
                ("<cache>/ms-playwright", "~/Library/Caches/ms-playwright"),
                owned=False,
                needs="mcp-*/",
                parts=(_PROFILES._replace(title="Older browser profile"),),
            ),
        ),
    ),
)
ROWS = {row.name: row for row in _ROWS}
SOURCES = {row.name: source_of(row) for row in _ROWS}
