import io

import pytest

from reclaimd.sources import outputs
from reclaimd.sources.pi import sessions as pi_sessions
from reclaimd.sources.qwen import sessions as qwen_sessions
from support import pi, qwen


def test_a_name_and_a_short_line_are_whole_in_some_block_wherever_they_lie(monkeypatch):
    monkeypatch.setattr(outputs, "_BLOCK_BYTES", 1000)
    name, line = b"n" * 255, b"\n" + b"l" * 900 + b"\n"

    for padding in range(0, 4500, 50):
        blocks = list(outputs.overlapping_blocks(io.BytesIO(b"x" * padding + name + b"x" * 2000 + line)))

        assert any(name in block for block in blocks)
        assert any(line in block for block in blocks)


@pytest.mark.parametrize(("store", "module"), [(pi.Pi, pi_sessions), (qwen.Qwen, qwen_sessions)])
def test_a_repeat_scan_searches_only_the_transcripts_that_changed(world, monkeypatch, store, module):
    _unchanged, changed = store(world).session(), store(world).session()
    world.scan()
    read, paths = module.read_transcript, []
    monkeypatch.setattr(module, "read_transcript", lambda path: paths.append(path) or read(path))
    changed.transcript.write_text(changed.transcript.read_text() + "{}\n")

    world.scan()

    assert paths == [str(changed.transcript)]
