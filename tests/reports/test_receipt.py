"""The text of a receipt."""

from reclaimd.reports.receipt import Applied, receipt_lines
from support.faults import run_until_killed


def text_of(world, receipt):
    return "\n".join(receipt_lines(Applied(receipt, None), str(world.home)))


def test_items_on_a_store_that_went_away_are_listed_together_and_show_lists_them_all(world, claude):
    sessions = [claude.session() for _ in range(20)]
    scan = world.scan()
    claude.root.rename(claude.root.with_name("away"))

    run = world.run("approve", scan.plan_id, "--yes")

    receipt = run.out[run.out.index("Freed ") :]
    assert "20 items, " in receipt
    assert f"and 17 more: reclaimd show {scan.plan_id}" in receipt
    assert len(receipt.splitlines()) < 15
    shown = world.run("show", scan.plan_id).out
    assert all(str(session.transcript) in shown for session in sessions)


def test_items_that_failed_for_one_cause_are_listed_together(world, claude):
    sessions = [claude.session() for _ in range(20)]
    scan = world.scan()
    run_until_killed(world, ["approve", scan.plan_id, "--yes"], before_unlinking=sessions[0].transcript.name)
    claude.root.rename(claude.root.with_name("away"))

    (receipt,) = world.work_inbox()

    assert sum(bool(item["failed"]) for item in receipt["items"]) == 20
    assert text_of(world, receipt).count(str(claude.root)) == 1


def test_an_item_with_a_cause_of_its_own_is_not_hidden_in_a_group(world, claude):
    changed, *others = [claude.session() for _ in range(6)]
    scan = world.scan()
    for session in others:
        assert world.run("keep", session.id).code == 0
    changed.transcript.write_text(changed.transcript.read_text() * 2)

    receipt = world.apply(scan)

    text, item = text_of(world, receipt), receipt.session(changed.id)
    assert "Skipped: 5 items" in text
    assert f"({item['id']})\n    {item['reason']}" in text


def test_a_stored_receipt_has_exactly_the_keys_that_scripts_rely_on(world, claude):
    claude.session()

    receipt = world.reclaim()

    keys = """format host mode repo older_than_seconds plan summary items approved_by result at databases notes"""
    summary_keys = """candidates skipped deleted errors bytes candidate_bytes freed_bytes free_space_change_bytes
        freed_bytes_by_harness archive_bytes archives_elsewhere free_in_databases_bytes"""
    item_keys = """id category harness kind loss session parent project title classification reason note flags
        path paths directories rows compressed age_seconds bytes outcome removed missing
        not_attempted failed freed_bytes archive remedy usage_not_kept"""
    for names, stored in [(keys, receipt), (summary_keys, receipt["summary"]), (item_keys, receipt["items"][0])]:
        assert set(stored) == set(names.split())
