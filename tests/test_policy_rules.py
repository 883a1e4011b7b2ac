"""Each rule that keeps an item, on made-up items. Each case has a near miss, which may be deleted."""

import pytest

from reclaimd import policy
from reclaimd.kinds import DEFAULT_AGES, Kind
from reclaimd.model import Caller, CaselessPath, Group, Item, Pins, Target, Verdict, line_id, shown_id
from reclaimd.model import Classification as Class
from reclaimd.settings import Keep
from reclaimd.shapes import Shape
from reclaimd.units import DAY

NOW = 1000.0 * DAY
RUNNING = Verdict(Class.RUNNING, "it is running")


def item(name="a", kind=Kind.TRANSCRIPT, days=90, *, root="/store", shape=Shape.TREE, problem=None, **fields):
    target = Target(root, f"{root}/{name}", shape, problem=problem)
    usual = {"id": name, "harness": "claude", "title": name, "session": f"session {name}", "project": "/src/shop"}
    return Item(kind=kind, targets=(target,), last_activity=NOW - days * DAY, **usual | fields)


def keep(**fields):
    return Keep(**fields)


def judge(*items, live=None, staying=(), **rules):
    rules = policy.Rules(older_than_seconds=DEFAULT_AGES, **rules)
    return policy.judge(items, rules, now=NOW, live=live or {}, staying=staying)


def candidates(*items, **rules):
    return {key for key, verdict in judge(*items, **rules).items() if verdict.is_candidate}


def pinned(*names):
    paths = tuple(name for name in names if name.startswith("/"))
    return {"pins": Pins(items=frozenset(names).difference(paths), paths=paths)}


def shrink(name, **fields):
    return item(name, Kind.SHRINK, shape=Shape.UNCOMPRESSED, **fields)


LOG = item(kind=Kind.LOG, group=Group("/store", "log"))
KEPT_SHOP = {"keep": keep(projects=("/src/shop",))}
OTHER = item("b", project="/src/shop2")
OUTPUT = item("target", Kind.BUILD_OUTPUT, root="/src/shop")
OTHER_OUTPUT = item("b", Kind.BUILD_OUTPUT, root="/src/shop2", project="/src/shop2")
UNKNOWN = item(project=None)

# By rule: the item that it keeps, the near miss, the rules, and the verdict.
RULES = {
    "unreadable": (item(problem="denied"), OTHER, {}, Class.AMBIGUOUS),
    "its source's veto": (item(vetoes=(Verdict(Class.DIRTY, "edited"),)), OTHER, {}, Class.DIRTY),
    "in use": (item(), OTHER, {"live": {"a": RUNNING}}, Class.RUNNING),
    "a database in use": (
        item(kind=Kind.DATABASE),
        item("b", Kind.DATABASE, 0),
        {"live": {"a": RUNNING}},
        Class.RUNNING,
    ),
    "the caller": (item(), OTHER, {"caller": Caller(sessions=("session a",))}, Class.RUNNING),
    "the caller's child": (item(parent="main"), OTHER, {"caller": Caller(sessions=("main",))}, Class.RUNNING),
    "the working directory": (item(), item("ab"), {"caller": Caller(directory="/store/a/x")}, Class.CURRENT_REPO),
    "a repository": (item("ab"), item(), {"caller": Caller(repositories=("/store/ab",))}, Class.CURRENT_REPO),
    "the caller's build output": (
        OUTPUT,
        OTHER_OUTPUT,
        {"caller": Caller(directory="/src/shop/x")},
        Class.CURRENT_REPO,
    ),
    "in the caller's repository": (
        item(root="/src/shop", project=None, in_project=True),
        item("b", root="/src/shop"),
        {"caller": Caller(repositories=("/src/shop",))},
        Class.CURRENT_REPO,
    ),
    "in the caller's project": (
        item(root="/src/shop", in_project=True),
        OTHER._replace(in_project=True),
        {"caller": Caller(directory="/src/shop/x")},
        Class.CURRENT_REPO,
    ),
    "young": (item(days=29.999), item("b", days=30), {}, Class.RECENT),
    "too young for what is inside": (
        item(kind=Kind.LOG, days=10, inner=(item("inner", Kind.WORKTREE),)),
        item("b", Kind.LOG, 10),
        {},
        Class.RECENT,
    ),
    "young, with a log inside": (item(days=10, inner=(LOG,)), item("b", inner=(LOG,)), {}, Class.RECENT),
    "a leftover from the future": (
        item(days=-61 / DAY, left_by="claude"),
        item("b", days=-59 / DAY, left_by="claude"),
        {},
        Class.RECENT,
    ),
    "a pinned id": (item(), OTHER, pinned("a"), Class.PROTECTED),
    "a pinned group": (LOG, OTHER, pinned(shown_id(LOG)), Class.PROTECTED),
    "pinned shrinks": (shrink("a"), OTHER, pinned(line_id(shrink("a"))), Class.PROTECTED),
    "a pinned session's shrink": (shrink("a", owner="s"), shrink("b", owner="t"), pinned("s"), Class.PROTECTED),
    "a pinned file's shrink": (shrink("a"), shrink("b"), pinned("/store/a"), Class.PROTECTED),
    "a pinned earlier id": (item(pinned_as=("old",)), item("b", pinned_as=("older",)), pinned("old"), Class.PROTECTED),
    "a pinned original": (item(pinned_as=("/x/a",)), item("b", pinned_as=("/y/b",)), pinned("/x"), Class.PROTECTED),
    "a pin inside": (item(), item("ab"), pinned("/store/a/file"), Class.PROTECTED),
    "a pin above": (item(), item("b", root="/store2"), pinned("/store"), Class.PROTECTED),
    "a pin in another case": (item("A"), OTHER, pinned(CaselessPath("/Store/a")), Class.PROTECTED),
    "a pinned inner item": (item(inner=(OUTPUT,)), item("b", inner=(OTHER_OUTPUT,)), pinned("target"), Class.PROTECTED),
    "named": (item(named=True), OTHER, {}, Class.PROTECTED),
    "struck": (item(), OTHER, {"struck": {"a"}}, Class.PROTECTED),
    "a kept project": (item(), OTHER, KEPT_SHOP, Class.PROTECTED),
    **{
        f"a kept project in {name}": (item(project="/elsewhere", **{name: value}), OTHER, KEPT_SHOP, Class.PROTECTED)
        for name, value in [
            ("real_project", "/src/shop"),
            ("main_project", "/src/shop"),
            ("directories", ("/src/shop",)),
        ]
    },
    **{
        f"{what}, and {how}": (each, OTHER, rules, Class.PROTECTED)
        for what, each in [("no repository", item(project="/gone", repository_unknown=True)), ("no project", UNKNOWN)]
        for how, rules in [("a kept project", KEPT_SHOP), ("a pinned path", pinned("/src/shop"))]
    },
    **{
        f"the hint {hint}": (
            UNKNOWN._replace(project_hint=hint),
            item("b", project=None, project_hint="-src-other"),
            {"keep": keep(projects=(path,))},
            Class.PROTECTED,
        )
        for hint, path in [
            ("-src-my-shop-web", "/src/my_shop"),
            ("-src-sh", "/src/shop"),
            ("-SRC-My-Shop", CaselessPath("/Src/my_shop")),
            ("-src-caf-s", CaselessPath("/src/Caf\N{LATIN SMALL LETTER E WITH ACUTE}s")),
        ]
    },
    "perhaps a project's latest": (
        item(kind=Kind.SUBAGENT, project=None),
        item("b", project=None, orphan=True),
        {"keep": keep(last_per_project=1)},
        Class.PROTECTED,
    ),
    "a main session": (item(), item("b", Kind.SUBAGENT), {"keep": keep(main_sessions=("claude",))}, Class.PROTECTED),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_keeps_its_item_and_not_the_near_miss(rule):
    kept, control, rules, expected = RULES[rule]

    verdicts = judge(kept, control, **rules)

    assert (verdicts[kept.id].classification, verdicts[control.id].classification) == (expected, Class.CANDIDATE)


# By name: what is so of a parent, the rules, and whether that also keeps its descendants, and its shrink.
PARENTS = {
    "unreadable": ({"problem": "denied"}, {}, True, True),
    "ambiguous": ({"vetoes": (Verdict(Class.AMBIGUOUS, "damaged"),)}, {}, True, True),
    "running by its source": ({"vetoes": (RUNNING,)}, {}, True, True),
    "in use": ({}, {"live": {"a": RUNNING}}, True, True),
    "the caller": ({}, {"caller": Caller(sessions=("session a",))}, True, True),
    "pinned": ({}, pinned("/store/a"), True, True),
    "around a pin": ({"inner": (OUTPUT,)}, pinned("target"), True, True),
    "a kept checkout": ({"kind": Kind.WORKTREE, "project": "/kept"}, {"keep": keep(projects=("/kept",))}, True, True),
    "named": ({"named": True}, {}, True, False),
    "struck": ({}, {"struck": {"a"}}, True, False),
    "recent": ({"days": 1}, {}, False, False),
}


@pytest.mark.parametrize("parent", PARENTS)
def test_what_keeps_a_parent_keeps_its_family(parent):
    fields, rules, keeps_children, keeps_shrink = PARENTS[parent]
    family = [item("grandchild", Kind.SCRATCHPAD, owner="child"), item("child", Kind.SUBAGENT, owner="a")]

    found = candidates(*family, item(**fields), shrink("shrink", owner="a"), OTHER, **rules)

    assert found == {"b", *(() if keeps_children else ("child", "grandchild")), *(() if keeps_shrink else ("shrink",))}


@pytest.mark.parametrize("running", ["a", "b", "c"])
def test_a_veto_reaches_every_member_of_a_loop_of_owners(running):
    loop = [item(name, Kind.SCRATCHPAD, owner=owner) for name, owner in ("ab", "bc", "ca")]

    assert candidates(*loop, item("d"), live={running: RUNNING}) == {"d"}


@pytest.mark.parametrize(("days", "staying"), [(1, ()), (90, {"fork"})])
def test_all_that_a_kept_item_depends_on_stays(days, staying):
    fork = item("fork", days=days, needs=("gone", "young", "source"), outputs=("output",))
    others = [item("young", days=1), item("source", needs=("first",)), item("first"), item("output", Kind.LOG), OTHER]

    assert candidates(fork, *others, staying=staying) - {"fork"} == {"b"}


def test_only_conversations_count_as_the_latest_of_their_harness_and_project():
    latest = [item("x", days=50, prompt="hi"), item("y", days=60, prompt="hi")]
    alone = [item("codex", harness="codex", prompt="hi"), item("api", project="/api", prompt="hi"), item("silent")]
    not_sessions = [{"kind": Kind.SUBAGENT}, {"orphan": True}, {"group": Group("/store", "session")}]
    younger = [item(f"young{number}", days=40, prompt="hi", **fields) for number, fields in enumerate(not_sessions)]

    found = candidates(*latest, item("z", days=70, prompt="hi"), *alone, *younger, keep=keep(last_per_project=2))

    assert found == {"z", "young0", "young1", "young2"}


def test_the_copies_of_a_session_in_several_homes_count_once_among_the_latest():
    ages = {"x": 50, "y": 60, "z": 70}
    copies = [item(f"{key}{home}", days=ages[key], session=key, prompt="hi") for key in ages for home in (1, 2)]

    assert candidates(*copies, keep=keep(last_per_project=2)) == {"z1", "z2"}


def test_the_strongest_veto_is_shown():
    vetoes = tuple(Verdict(each, "") for each in (Class.PROTECTED, Class.DIRTY, Class.UNPUSHED))

    assert judge(item(days=1, vetoes=vetoes))["a"].classification is Class.DIRTY


@pytest.mark.parametrize(
    ("fields", "rules", "expected"),
    [
        ({}, pinned("a"), True),
        ({"named": True}, {}, True),
        ({"project": "/kept"}, {"keep": keep(projects=("/kept",))}, True),
        ({"named": True}, {"keep": keep(named=False)}, False),
        ({"days": 1}, {}, False),
    ],
)
def test_the_user_keeps_an_item_through_its_parent(fields, rules, expected):
    by_id = {"a": item(**fields), "child": item("child", Kind.SUBAGENT, owner="a")}

    assert policy.is_kept_by_user(by_id["child"], by_id, policy.Rules(older_than_seconds={}, **rules)) == expected
