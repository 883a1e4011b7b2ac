from reclaimd.kinds import Kind
from reclaimd.model import Classification, Group, Item, Target, Verdict, shown_id
from reclaimd.scan.lines import IN_PLAN, lines_of, plan_file_lines, planned_lines
from reclaimd.shapes import Shape


def item(key, kind, **facts):
    target = Target("/r", f"/r/{key}", Shape.FILE, size_bytes=10)
    return Item(id=key, harness="h", kind=kind, title=key, targets=(target,), last_activity=1.0, **facts)


def covered(lines):
    return [([each.id for each in line.members], line.size_bytes) for line in lines]


def test_loose_files_share_a_line_for_each_verdict():
    old, new, older = (item(key, Kind.LOG, group=Group("/r", "log")) for key in ("old", "new", "older"))

    lines = lines_of([(old, IN_PLAN), (new, Verdict(Classification.RECENT, "")), (older, IN_PLAN)])

    assert covered(lines) == [(["old", "older"], 20), (["new"], 10)]
    assert [line.id for line in lines] == [shown_id(old), shown_id(new, Classification.RECENT)]
    assert (lines[0].item.title, lines[0].subagents) == ("2 logs", 0)


def test_only_a_plan_file_joins_subagents_and_shrinks():
    items = [
        item("grandchild", Kind.SUBAGENT, owner="child"),
        item("child", Kind.SUBAGENT, owner="main"),
        item("main", Kind.TRANSCRIPT),
        item("pad", Kind.SCRATCHPAD, owner="main"),
        item("stray", Kind.SUBAGENT, owner="kept"),
        *(item(f"less {owner}", Kind.SHRINK, owner=owner) for owner in ("main", "kept")),
    ]

    assert covered(planned_lines(items)) == [([each.id], 10) for each in items]
    assert covered(plan_file_lines(items)) == [
        (["main", "grandchild", "child"], 30),
        (["pad"], 10),
        (["stray"], 10),
        (["less main", "less kept"], 20),
    ]


def test_subagents_that_own_each_other_share_one_line():
    loop = [item(key, Kind.SUBAGENT, owner=owner) for key, owner in ("ab", "bc", "ca", "da")]

    assert covered(plan_file_lines(loop)) == [(["c", "a", "b", "d"], 40)]
