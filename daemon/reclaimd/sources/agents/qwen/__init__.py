"""Qwen Code."""

from collections.abc import Iterator, Sequence
from functools import partial

from reclaimd.host.environment import Environment
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.sources.agents.qwen.keeps import keep_values
from reclaimd.sources.agents.qwen.liveness import PROGRAMS, read_liveness
from reclaimd.sources.agents.qwen.retention import PLACES, sweep_times
from reclaimd.sources.agents.qwen.sessions import list_sessions, list_side_files
from reclaimd.sources.agents.qwen.transcript import TOOL_OUTPUT, read_side_files, read_transcript, read_turns
from reclaimd.sources.base import Agent, Conversations, Findings, Layout, Leak, Lister, Pile, Search, Source, root_at


def _locate(search: Search) -> Iterator[Root]:
    env = search.env
    default = (env.path_variable("QWEN_HOME") or f"{env.home}/.qwen", env.path_variable("QWEN_RUNTIME_DIR"))
    for path in search.configured or filter(None, default):
        yield from root_at("store", path)


def _discover(roots: Sequence[Root], reader: Reader, env: Environment) -> Findings:
    stores, lister = [root.path for root in roots], Lister("qwen", reader)
    sessions, hidden = list(list_sessions(roots, reader, lister)), lister.hidden(stores)
    runtime_files = {
        each.id or "": path for each in sessions for _form, path in each.paths if path.endswith(".runtime.json")
    }
    return Findings(
        sessions=[*sessions, *list_side_files(roots, sessions, lister)],
        read=read_transcript,
        describe=read_side_files,
        hidden=hidden,
        review=partial(sweep_times, stores[0], env, reader.mounts),
        items=lister.failures,
        liveness=partial(read_liveness, stores, runtime_files, env.host),
    )


SOURCE = Source(
    label="Qwen Code",
    kinds=frozenset({Kind.TRANSCRIPT, Kind.SUBAGENT, Kind.LOG}),
    locate=_locate,
    discover=_discover,
    leaks=(Leak("store", "tmp/([0-9a-f]{64})", TOOL_OUTPUT, Kind.LOG, "tool output", shown_in="tmp", is_output=True),),
    agent=Agent(
        programs=PROGRAMS,
        variables=("QWEN_HOME", "QWEN_RUNTIME_DIR", *PLACES.variables),
        session_variables=("QWEN_CODE_SESSION_ID",),
        markers=("QWEN_CODE",),
        sandbox_variables=("SANDBOX",),
    ),
    layout=Layout(
        watched=lambda roots: [f"{root.path}/projects" for root in roots],
        piles=(
            Pile("extensions", "Qwen Code's installed extensions."),
            Pile("file-history", "Undo copies of sessions that were not found. Qwen Code removes them after 30 days."),
        ),
        runaways=(Pile("debug/*.txt", "One of Qwen Code's debug logs."),),
    ),
    conversations=Conversations(
        keeps=keep_values,
        turns=read_turns,
        resume=lambda item: [] if item.details.archived else [("qwen", "--resume", f"{item.session}")],
        root_variable="QWEN_RUNTIME_DIR",
        sweep_remedy='Set "general.cleanupPeriodDays" to a large number in its settings.json.',
        swept_parts="the undo copies and subagents",
    ),
)
