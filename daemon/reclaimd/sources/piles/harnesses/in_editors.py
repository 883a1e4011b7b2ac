"""The harnesses that are editors, or extensions of one, a row each."""

from reclaimd.kinds import Kind
from reclaimd.sources.base import Pile
from reclaimd.sources.piles.editors import extension_locations, user_locations, vscode_locations
from reclaimd.sources.piles.harnesses.cline import advise_on_checkpoints, checkpoints_workspace, task_workspace
from reclaimd.sources.piles.harnesses.cursor_database import advise_on_database
from reclaimd.sources.piles.harnesses.cursor_versions import AGENT_VERSIONS
from reclaimd.sources.piles.harnesses.workspaces import (
    EDITOR,
    EDITOR_WORKSPACES,
    editor_folder,
    half_sha256,
    md5_or_slug,
    named_after,
    recorded,
    root_name,
)
from reclaimd.sources.piles.npx import ZED_AGENTS
from reclaimd.sources.piles.offers import other_than_bytecode
from reclaimd.sources.piles.row import PROFILE_REMEDY, UNTRIED, About, Offer, Part, Place, Row, database_files

_CLINE, _ROO = "saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline"
_HEX_32 = "[0-9a-f]" * 32
_CREW_BYTECODE = Offer("", "pycache", lambda _look, _path: About("Kiro Crew's bytecode"), strangers=other_than_bytecode)

ROWS = (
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
                        (
                            *database_files("globalStorage/conversation-search.db"),
                            *database_files("globalStorage/state.vscdb"),
                        ),
                        title="Editor chats of all workspaces",
                        advise=lambda item, look: advise_on_database(item, look.reader),
                    ),
                    Part(
                        database_files("state.vscdb"),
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
            Pile("worktrees", "Checkouts that Cursor made for its agents. They may be the only copy of your work."),
            Pile("ai-tracking", "Cursor's record of the code that its agents wrote."),
        ),
    ),
    Row(
        name="cline",
        label="Cline",
        programs=("cline",),
        extensions=(_CLINE,),
        subject="the editor extension's tasks and checkpoints",
        remedy="delete tasks in Cline's History view (checkpoints stay until the last is deleted)",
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
        remedy=f"quit Kiro and delete those that you no longer need. {UNTRIED}",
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
                parts=(Part(("*",), title="Browser profile", kind=Kind.SCRATCHPAD, remedy=PROFILE_REMEDY),),
            ),
        ),
    ),
    Row(
        name="zed",
        label="Zed",
        remedy="delete threads from the history of Zed's Agent Panel. The database reuses the room, but may not shrink",
        places=(
            Place(
                "threads",
                ("<data>/zed/threads", "~/Library/Application Support/Zed/threads"),
                parts=(Part(database_files("threads.db"), title="Agent threads"),),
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
                "index", "Continue's index of your code. Do not delete all of it: globalContext.json can have tokens."
            ),
        ),
    ),
)
