from support.archives import archive_all


def test_the_start_of_a_sessions_or_an_items_id_is_enough(world, claude):
    by_session, by_item, other = (claude.session() for _ in range(3))
    item = world.scan().session(by_item.id)["id"]
    archive_all(world)

    codes = [world.run("restore", start).code for start in (by_session.id[:-1], item[:8].upper())]

    assert codes == [0, 0]
    assert [each.transcript.exists() for each in (by_session, by_item, other)] == [True, True, False]


def test_a_start_that_several_ids_have_restores_nothing_and_lists_them(world, claude):
    sessions = [claude.session(title, key=f"abcdef01-0000-4000-8000-00000000000{title}") for title in "12"]
    items = [world.scan().session(each.id)["id"] for each in sessions]
    archive_all(world)

    run = world.run("restore", "abcdef01")

    assert run.code == 1
    assert all(item in run.err for item in items)
    assert not any(each.transcript.exists() for each in sessions)
