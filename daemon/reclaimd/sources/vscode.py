"""Copilot Chat in VS Code. Report only: its list of chats lies in a database that the whole editor shares."""

from collections.abc import Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Findings, Search, Source, root_at
from reclaimd.sources.editors import VARIABLES, vscode_directories, workspace_folder
from reclaimd.sources.reported import Report

_REMEDY = "delete chats from the session list of VS Code's Chat view"


def _locate(search: Search) -> Iterator[Root]:
    for path in search.configured or vscode_directories(search.env):
        yield from root_at("user", path, owned=False)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    report = Report("vscode", reader, _REMEDY)
    for _role, root, _owned in roots:
        report.add_sessions(root, f"{root}/globalStorage/emptyWindowChatSessions", None, "chat")
        for storage in report.folders(root, f"{root}/workspaceStorage"):
            project = workspace_folder(storage)
            for folder in ("chatSessions", "chatEditingSessions", "GitHub.copilot-chat/transcripts"):
                report.add_sessions(root, f"{storage}/{folder}", project, "chat")
    return report.findings()


SOURCE = Source(
    label="VS Code Copilot Chat",
    kinds=frozenset({Kind.TRANSCRIPT}),
    locate=_locate,
    discover=_discover,
    variables=VARIABLES,
)
