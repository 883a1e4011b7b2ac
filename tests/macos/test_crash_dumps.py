import pytest

pytestmark = pytest.mark.darwin
CRASHPAD = "Library/Application Support/com.openai.codex/web/Crashpad"


def test_old_crash_dumps_of_the_codex_app_are_logs(world, codex):
    old, young, held = (world.write(f"{CRASHPAD}/pending/{name}.dmp") for name in ("a1", "b2", "c3"))
    others = [world.write(f"{CRASHPAD}/{name}") for name in ("settings.dat", "pending/a1.meta", "new/d4.dmp")]
    world.set_age(young, days=3)
    world.spawn("crashpad_handler", hold=[held])

    item = world.reclaim().item(harness="codex", kind="log")

    assert item["removed"] == [str(old)]
    assert all(path.exists() for path in (young, held, *others))


def test_configured_roots_leave_them_out(world, codex):
    world.write(f"{CRASHPAD}/pending/a1.dmp")
    assert world.scan().where(harness="codex", kind="log")

    world.configure('[harnesses.codex]\nroots = ["~/.codex"]')

    assert not world.scan().where(harness="codex", kind="log")
