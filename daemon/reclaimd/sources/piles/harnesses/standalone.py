"""The harnesses that run outside an editor, and the plugins that keep a store, a row each."""

from reclaimd.kinds import Kind
from reclaimd.sources.base import Pile
from reclaimd.sources.piles.harnesses.crush import crush_project, locate_crush_projects
from reclaimd.sources.piles.harnesses.workspaces import (
    own_name,
    recorded,
)
from reclaimd.sources.piles.row import PROFILE_REMEDY, UNTRIED, Part, Place, Row, database_files

_PROFILES = Part(("mcp-*/",), title="Browser profile", workspace=own_name, kind=Kind.SCRATCHPAD)

ROWS = (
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
                        ("sessions/*", *database_files("agent/openclaw-agent.sqlite")),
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
        remedy=f"quit Mistral Vibe and delete old folders in logs/session, which are its conversations. {UNTRIED}",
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
                    Part(database_files("crush.db"), title="Sessions", workspace=crush_project),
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
        name="droid",
        label="Factory Droid",
        programs=("droid",),
        remedy=f"quit Droid and delete old sessions, each a .jsonl with its .settings.json. {UNTRIED}",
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
        remedy=f"quit Amp and delete the files of old threads. {UNTRIED}",
        places=(Place("store", ("$AMP_DATA_HOME | <data>/amp",), parts=(Part(("threads/*.json",), noun="thread"),)),),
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
                parts=(Part(("chroma", *database_files("claude-mem.db")), title="Memory of past sessions"),),
            ),
        ),
        piles=(Pile("logs", "The logs of claude-mem's worker."),),
    ),
    Row(
        name="playwright",
        label="Playwright MCP",
        remedy=PROFILE_REMEDY,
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
