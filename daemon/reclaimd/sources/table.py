"""Every source, by its name."""

from collections.abc import Mapping

from reclaimd.sources.agents import (
    aider,
    amplihack,
    claude,
    cline,
    codex,
    copilot,
    gemini,
    goose,
    kilo,
    opencode,
    pi,
    qwen,
)
from reclaimd.sources.archives import source as archives
from reclaimd.sources.base import Source
from reclaimd.sources.checkouts import cargo, worktrees
from reclaimd.sources.piles import bun, harnesses, leftovers, own, shared

SOURCES: Mapping[str, Source] = {
    **harnesses.SOURCES,  # First, since Cline has a row too, which its full source includes.
    "claude": claude.SOURCE,
    "codex": codex.SOURCE,
    "opencode": opencode.SOURCE,
    "goose": goose.SOURCE,
    "gemini": gemini.SOURCE,
    "copilot": copilot.SOURCE,
    "pi": pi.SOURCE,
    "qwen": qwen.SOURCE,
    "cline": cline.SOURCE,
    "kilo": kilo.SOURCE,
    "amplihack": amplihack.SOURCE,
    "bun": bun.SOURCE,
    "aider": aider.SOURCE,
    "worktrees": worktrees.SOURCE,
    "cargo": cargo.SOURCE,
    **shared.SOURCES,
    "piles": own.SOURCE,
    "leftovers": leftovers.SOURCE,
    "archives": archives.SOURCE,
}
