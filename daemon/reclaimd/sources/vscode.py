"""Copilot Chat in VS Code. Report only: its list of chats lies in a database that the whole editor shares."""

from collections.abc import Iterator, Sequence

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.base import Findings, Search, Source, paths_of, root_at
from reclaimd.sources.editors import VARIABLES, vscode_directories, workspace_folder
from reclaimd.sources.extensions import locate_extensions, obsolete_extensions
from reclaimd.sources.reported import Report
from reclaimd.sources.versions import with_versions

_REMEDY = "delete chats from the session list of VS Code's Chat view"
_EXTENSIONS = ("github.copilot-chat", "github.copilot")


def _locate(search: Search) -> Iterator[Root]:
    for path in search.configured or vscode_directories(search.env):
        yield from root_at("user", path, owned=False)
    yield from locate_extensions(search, *_EXTENSIONS)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    report = Report("vscode", reader, _REMEDY)
    for root in paths_of(roots, "user"):
        report.add_sessions(root, f"{root}/globalStorage/emptyWindowChatSessions", None, "chat")
        for storage in report.folders(root, f"{root}/workspaceStorage"):
            project = workspace_folder(storage)
            for folder in ("chatSessions", "chatEditingSessions", "GitHub.copilot-chat/transcripts"):
                report.add_sessions(root, f"{storage}/{folder}", project, "chat")
    return with_versions(report.findings(), "vscode", obsolete_extensions(roots, reader, *_EXTENSIONS), reader)


SOURCE = Source(
    label="VS Code Copilot Chat",
    kinds=frozenset({Kind.TRANSCRIPT, Kind.VERSION}),
    locate=_locate,
    discover=_discover,
    variables=VARIABLES,
)
