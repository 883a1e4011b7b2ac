"""The assembler by itself: a made-up source states facts about real files, and the items are checked field by field."""

import json
import os
from pathlib import Path

import pytest

from reclaimd.host.cache import Cache
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Classification, Details, Group, Lock, Root, Target, Verdict, item_id
from reclaimd.scan.assembler import assemble
from reclaimd.shapes import Shape
from reclaimd.sources.base import Conversations, Findings, Leak, Review, Source, doubt, listed
from reclaimd.sources.session import Form, Session, Shrink, file, log_at, tree
from support.system import mode

pytestmark = pytest.mark.linux_only
MAIN, CHILD, PAD = ("session", "main"), ("subagent", "child"), ("scratchpad", "main")
OUTPUTS = Leak("home", "out", r"\w+\.out", Kind.CACHE, "output", is_output=True)
PROTECTED = Verdict(Classification.PROTECTED, "it belongs to an app")
LATER = 4e9


def read(path):
    return Session(
        **{key: tuple(value) if isinstance(value, list) else value for key, value in read_json(path).items()}
    )


def read_json(path):
    return json.loads(Path(path).read_text())


class Store:
    def __init__(self, world):
        self.world, self.root, self.entries = world, str(world.home), {}

    def write(self, name, *, at=1000.0, **facts):
        path = self.world.write(name, json.dumps(facts))
        os.utime(path, (at, at))
        os.utime(path.parent, (1000, 1000))
        return str(path)

    def main(self, **facts):
        return Session(MAIN, "main", records=file(self.write("main.json", **facts)))

    def child(self, **facts):
        records = file(self.write("child.json", **facts))
        return Session(CHILD, "child", records=records, parent="main", owner=MAIN, family=MAIN)

    def scratchpad(self):
        paths = tree(os.path.dirname(self.write("pad/notes")))
        return Session(PAD, "main", Kind.SCRATCHPAD, paths, owner=MAIN, family=MAIN)

    def log(self):
        return log_at(self.write("logs/main.log"), "log", "main", MAIN)

    def items(self, *sessions, rows_only_index=False, leaks=(), cached=False, roots=(), uid=None, **findings):
        conversations = Conversations(rows_only_index=rows_only_index)
        source = Source(label="", kinds=frozenset(), locate=None, leaks=leaks, conversations=conversations)
        cache = Cache(load=self.entries.get, idle_before=LATER) if cached else None
        roots = roots or [Root("home", self.root)]
        found = Findings(sessions=sessions, **{"read": read} | findings)
        items = assemble("h", source, found, roots, Reader(cache=cache), os.getuid() if uid is None else uid).items
        self.entries |= cache.built if cache else {}
        return items


@pytest.fixture
def store(world):
    return Store(world)


def id_of(key):
    return item_id("h", *key)


def reasons(item):
    return " ".join(veto.reason for veto in item.vetoes)


def test_every_fact_reaches_the_item(store):
    lock, veto = Lock(store.root, f"{store.root}/lock"), doubt("why")
    facts = {"title": "T", "prompt": "P", "project": "/p", "project_hint": "p", "directories": ["/p", "/d"]}
    facts |= {"named": True, "in_project": True, "note": "N", "archived": True, "remote": "r", "branch": "b"}
    session = store.main(**facts)._replace(needs=(MAIN, CHILD), locks=(lock,), vetoes=(veto,), swept_at=5.0)

    (item,) = store.items(session)

    assert item[:4] == (id_of(MAIN), "h", Kind.TRANSCRIPT, "T")
    assert (item.session, item.prompt, item.project, item.project_hint) == ("main", "P", "/p", "p")
    assert (item.directories, item.needs, item.locks, item.vetoes) == (("/d",), (id_of(CHILD),), (lock,), (veto,))
    assert (item.named, item.in_project, item.orphan, item.owner) == (True, True, False, None)
    assert item.details == Details("N", True, 5.0, "r", "b")


@pytest.mark.parametrize("latest", ["record", "side file", "recorded time"])
def test_a_session_is_as_young_as_its_latest_part(store, latest):
    times = {"record": 1000.0, "side file": 1000.0, "recorded time": 1000.0, latest: 2000.0}
    session = store.main(at=times["record"], last_activity=times["recorded time"])

    (item,) = store.items(session, Session(MAIN, paths=file(store.write("side", at=times["side file"]))))

    assert item.last_activity == 2000.0
    assert [os.path.basename(path) for path in item.paths] == ["side", "main.json"]


def test_a_bare_folder_is_as_young_as_the_folder_and_follows_a_record_inside_it(store):
    record = store.write("folder/main.json", at=2000.0)
    folder = Session(MAIN, paths=((Form.FOLDER, os.path.dirname(record)),))

    assert store.items(folder)[0].last_activity == 1000.0
    (item,) = store.items(folder._replace(records=file(record)))
    assert ([each.shape for each in item.targets], item.last_activity) == ([Shape.FILE, Shape.EMPTY_DIRECTORY], 2000.0)


@pytest.mark.parametrize("damage", ["garbled", "unreadable"])
def test_an_unreadable_record_keeps_its_session_its_log_and_earlier_outputs(store, damage):
    main, log, control = store.main(), store.log(), store.write("out/late.out", at=LATER)
    store.write("out/early.out")
    store.world.write("main.json", "{" if damage == "garbled" else "{}")

    with mode(Path(main.records[0][1]), 0 if damage == "unreadable" else 0o600):
        session, log, early, late = store.items(main, log, leaks=(OUTPUTS,))

    assert [veto.failed_read for veto in session.vetoes] == [True]
    assert [veto.classification for veto in (*log.vetoes, *early.vetoes)] == [Classification.AMBIGUOUS] * 2
    assert (late.path, late.vetoes) == (control, ())


def test_a_record_that_is_a_link_is_not_read_and_keeps_its_log_and_every_output(store):
    os.symlink(store.write("elsewhere", title="T"), link := f"{store.root}/main.json")
    store.write("out/late.out", at=LATER)

    session, log, output = store.items(Session(MAIN, "main", records=file(link)), store.log(), leaks=(OUTPUTS,))

    assert (session.title, bool(session.targets[0].problem)) == ("Session main", True)
    assert "cannot be read" in reasons(log)
    assert link in reasons(output)


def test_the_projects_of_all_records_count_and_one_real_record_is_enough(store):
    copy = Session(MAIN, records=file(store.write("copy.json", project="/other", orphan=True)))

    (item,) = store.items(store.main(project="/p", directories=["/d"]), copy)

    assert ({item.project, *item.directories}, item.orphan) == ({"/p", "/other", "/d"}, False)
    assert store.items(store.main(orphan=True), copy)[0].orphan


def test_members_have_their_sessions_project_and_a_scratchpad_its_age(store):
    main = store.main(project="/p", directories=["/d"], remote="r", branch="b", title="T")

    _main, child, pad, log = store.items(main, store.child(project="/c", at=3000.0), store.scratchpad(), store.log())

    assert {(each.project, each.orphan, each.vetoes, each.details[3:5]) for each in (child, pad, log)} == {
        ("/p", False, (), ("r", "b"))
    }
    assert (child.kind, child.parent, child.owner, child.directories) == ("subagent", "main", id_of(MAIN), ("/d", "/c"))
    assert (pad.title, pad.owner, pad.last_activity, log.last_activity) == ("T", id_of(MAIN), 3000.0, 1000.0)
    assert store.items(store.main(last_activity=5000.0), store.scratchpad())[1].last_activity == 5000.0
    with_side_file = main._replace(paths=file(store.write("side", at=6000.0)))
    assert store.items(with_side_file, store.scratchpad())[1].last_activity == 6000.0


def test_a_member_keeps_its_own_facts_where_its_session_has_none(store):
    child = store.child(project="/c", directories=["/d"], remote="r", branch="b")._replace(vetoes=(PROTECTED,))

    item = store.items(store.main(), child)[1]

    assert (item.project, item.directories, item.details[3:5], item.vetoes) == ("/c", ("/d",), ("r", "b"), (PROTECTED,))


@pytest.mark.parametrize(("veto", "inherited"), [(PROTECTED, True), (listed("a job"), False), (doubt("why"), False)])
def test_a_subagent_gets_only_the_vetoes_that_nothing_else_passes_down(store, veto, inherited):
    _main, child, pad, log = store.items(
        store.main()._replace(vetoes=(veto,)), store.child(), store.scratchpad(), store.log()
    )

    assert (child.vetoes, pad.vetoes, log.vetoes) == ((veto,) * inherited, (), ())


def test_a_session_with_no_file_left_passes_all_its_vetoes_down(store):
    veto = doubt("why")._replace(failed_read=True)

    child, pad, log = store.items(Session(MAIN, vetoes=(veto,)), store.child(), store.scratchpad(), store.log())

    assert (child.vetoes, pad.vetoes, reasons(log)) == ((veto,), (veto,), "its session cannot be read")


@pytest.mark.parametrize("hidden", [(), ("/hidden",)])
@pytest.mark.parametrize("side_files", [False, True])
def test_what_has_no_record_is_an_orphan_and_stays_while_a_place_is_hidden(store, hidden, side_files):
    rest = [Session(MAIN, "main", paths=file(store.write("side")))] * side_files
    whole = Session(("other",), records=file(store.write("other.json")))

    *lost, log, other = store.items(*rest, store.child(), store.scratchpad(), store.log(), whole, hidden=hidden)

    assert ({each.orphan for each in lost}, log.orphan, other.orphan) == ({True}, False, False)
    assert ({"/hidden" in reasons(each) for each in (*lost, log)}, other.vetoes) == ({bool(hidden)}, ())


@pytest.mark.parametrize("only_index", [False, True])
def test_rows_come_first_only_if_they_are_an_index_and_otherwise_count_as_a_record(store, only_index):
    rows = Session(MAIN, rows=(Target(store.root, f"{store.root}/db", Shape.ROWS),))

    (item,) = store.items(rows, Session(MAIN, paths=file(store.write("side"))), rows_only_index=only_index)

    assert (item.targets[0].shape is Shape.ROWS, len(item.targets), item.orphan) == (only_index, 2, only_index)
    assert len(store.items(rows, rows_only_index=only_index)) == (not only_index)


def test_a_need_of_an_alias_is_a_need_of_its_session(store):
    main = store.main()._replace(aliases=(("old",),), needs=(("old",),))
    fork = Session(("fork",), records=file(store.write("fork.json")), needs=(("old",), ("gone",)))

    main, fork = store.items(main, fork)

    assert (main.needs, set(fork.needs)) == ((), {id_of(MAIN), id_of(("gone",))})


def test_an_output_is_part_of_its_one_user_and_outlives_several(store):
    own, shared, unused = (store.write(f"out/{name}.out", at=2000.0) for name in ("own", "shared", "unused"))
    sessions = store.main(outputs=["own.out", "shared.out"]), store.child(outputs=["shared.out"])

    main, child, *loose = store.items(*sessions, leaks=(OUTPUTS,))

    assert (main.paths[0], main.last_activity, child.last_activity) == (own, 2000.0, 1000.0)
    assert [(each.path, each.kind, each.last_activity) for each in loose] == [
        (shared, "cache", 2000),
        (unused, "log", 2000),
    ]
    assert main.outputs == child.outputs == (loose[0].id,)
    assert "/hidden" in reasons(store.items(leaks=(OUTPUTS,), hidden=["/hidden"])[-1])


def test_a_review_adds_keeps_and_can_withdraw_an_item(store):
    more = Session(project="/new", vetoes=(PROTECTED,), named=True, pinned_as=("/twin",), swept_at=5.0)
    main = store.main(project="/p", directories=["/d"], outputs=["a.out"])._replace(vetoes=(doubt("why"),))
    store.write("out/a.out")

    def reviewed(facts):
        review = Review(lambda _item: facts, withdrawn={id_of(CHILD)})
        return store.items(main, store.child(), leaks=(OUTPUTS,), review=lambda _items, _unread: review)

    item, output = reviewed(more)
    assert (item.project, item.directories, item.named, item.pinned_as) == ("/new", ("/p", "/d"), True, ("/twin",))
    assert (item.vetoes, output.vetoes, item.details.swept_at) == ((doubt("why"), PROTECTED), (PROTECTED,), 5.0)
    assert reviewed(Session()) == reviewed(None)


def test_a_shrink_has_its_sessions_keeps_and_leaves_a_linked_file_alone(store):
    main, lock = store.main(project="/p", directories=["/d"], at=2000.0, remote="r"), Lock(store.root, "lock")
    path = main.records[0][1]
    shrink = Shrink("it is compressed", Target(store.root, path, Shape.UNCOMPRESSED, size_bytes=7), (PROTECTED,))
    main = main._replace(shrinks=(shrink,), locks=(lock,), parent="up")

    session, item = store.items(main)

    assert item.targets == (session.targets[0]._replace(shape=Shape.UNCOMPRESSED, size_bytes=7),)
    assert (item.id, item.kind, item.owner) == (id_of(("shrink", session.id)), "shrink", session.id)
    assert (item.session, item.parent, item.last_activity, item.details.remote) == ("main", "up", 2000.0, "r")
    assert (item.project, item.directories, item.vetoes, item.locks) == ("/p", ("/d",), (PROTECTED,), (lock,))
    os.link(path, f"{store.root}/twin")
    assert len(store.items(main)) == 1


def test_a_folder_is_listed_and_files_are_described(store):
    folder = Session(MAIN, folders=("folder",))
    hooks = {"list_folder": {"folder": [store.child()]}.get, "describe": lambda facts: Session(note=facts.id)}

    assert [item.details.note for item in store.items(store.main(), folder, **hooks)] == ["main", "child"]


@pytest.mark.parametrize("change", [None, "record", "facts", "hidden", "inside", "reads"])
def test_a_session_is_reused_only_while_nothing_has_changed(store, change):
    main = store.main(title="x" * 1_100_000 if change == "reads" else "T")
    main, reads = main._replace(read_inside=file(store.write("inside"))), []
    options = {"cached": True, "read": lambda path: reads.append(path) or read(path)}
    first = store.items(main, **options)
    if change in ("record", "inside"):
        store.write({"record": "main.json", "inside": "inside"}[change], at=2000.0)
    main = main._replace(named=change == "facts", reads="new" if change == "reads" else "")

    second = store.items(main, hidden=["/hidden"] if change == "hidden" else (), **options)

    assert (len(reads), second == first) == (2 if change else 1, change not in ("record", "facts"))


def test_a_failed_listing_replaces_the_item_with_its_id(store):
    (failed,) = store.items(store.main()._replace(vetoes=(doubt("why"),), group=Group("/", "log")))

    assert store.items(store.main(), items=[failed]) == [failed]


def test_each_session_has_an_entry_of_its_own_in_the_index(store):
    sessions = store.main(), Session(("other",), paths=file(store.write("other")))
    first = store.items(*sessions, cached=True)

    assert (store.items(*sessions, cached=True, read=None), len(store.entries)) == (first, 2)


def test_a_path_has_the_nearest_root_and_no_link_below_that_is_followed(store):
    inner = os.path.dirname(store.write("inner/main.json"))
    os.symlink(inner, f"{store.root}/link")
    sessions = (Session((name,), paths=file(f"{store.root}/{name}/main.json")) for name in ("inner", "link"))

    direct, linked = (
        item.targets[0] for item in store.items(*sessions, roots=[Root("a", store.root), Root("b", inner)])
    )

    assert (direct.root, direct.problem, linked.root) == (inner, None, store.root)
    assert "symbolic link" in linked.problem


def test_a_review_is_given_the_sessions_and_the_unreadable_records(store):
    main, child, output = store.main(), store.child(), store.write("out/a.out", at=LATER)
    store.world.write("child.json", "{"), store.write("unrelated"), os.utime(child.records[0][1], (1, 1))

    def review(items, unread):
        return Review(lambda item: Session(vetoes=(doubt(f"{len(items)} {item.path} {[*unread]}"),)))

    items = store.items(main, child, leaks=(OUTPUTS,), review=review)

    paths = [main.records[0][1], child.records[0][1], output]
    assert [item.vetoes[-1].reason for item in items] == [f"2 {path} {[paths[1]]}" for path in paths]


def test_leaks_and_logs_have_the_ids_and_groups_that_pins_name(store):
    path = os.path.dirname(store.write("cache/project-1/temp_1/file"))
    store.write("cache/other/temp_1/file"), store.write("cache/project-1/temp_1.mine/file")
    leak = Leak("home", r"cache/(project-\d)", r"temp_\d", Kind.CACHE, "download", "old download", trees=True)

    log, item = store.items(store.log(), leaks=(leak,))

    assert (item.id, item.harness, item.targets[0].problem) == (id_of(("loose", path)), "h", None)
    assert (item.group, log.group) == (
        Group(os.path.dirname(path), "download", "old download"),
        Group(f"{store.root}/logs", "log"),
    )
    assert store.items(leaks=(leak._replace(shown_in="cache"),))[0].group.directory == f"{store.root}/cache"
    assert store.items(leaks=(leak._replace(trees=False),))[0].targets[0].problem


@pytest.mark.parametrize(("owned", "is_own"), [(True, False), (False, True), (False, False)])
def test_in_a_shared_directory_only_the_users_own_leaks_count(store, owned, is_own):
    store.write("out/a.out")

    items = store.items(leaks=(OUTPUTS,), roots=[Root("home", store.root, owned)], uid=os.getuid() + (not is_own))

    assert len(items) == (owned or is_own)


@pytest.mark.parametrize("veto", [None, PROTECTED, doubt("why")])
def test_an_unclaimed_output_is_an_orphan_log_with_its_first_id_unless_something_protects_it(store, veto):
    store.write("out/a.out")
    review = Review(lambda _item: Session(vetoes=(veto,) if veto else ()))

    (item,) = store.items(leaks=(OUTPUTS._replace(unclaimed="unclaimed"),), review=lambda _items, _unread: review)

    assert (item.group, item.orphan) == (Group(f"{store.root}/out", "unclaimed", "", "cache"), veto is not PROTECTED)
    (log,) = store.items(leaks=(OUTPUTS._replace(kind=Kind.LOG),))
    assert (log.group, log.orphan) == (Group(f"{store.root}/out", "output"), False)


def test_an_output_that_is_only_shared_still_outlives_its_users_and_so_does_one_that_is_guessed(store):
    store.write("out/a.out"), store.write("out/b.out")
    leak = OUTPUTS._replace(guess_users=lambda output, users: users("a.out") if output.path.endswith("b.out") else ())

    main, child, *loose = store.items(store.main(outputs=["a.out"]), store.child(outputs=["a.out"]), leaks=(leak,))

    assert main.outputs == child.outputs == (loose[0].id, loose[1].id)


@pytest.mark.parametrize(("output_at", "session_at"), [(3000.0, 2000.0), (2000.0, 3000.0)])
def test_shrinks_are_as_young_as_their_sessions_outputs_and_the_smallest_comes_first(store, output_at, session_at):
    store.write("out/a.out", at=output_at)
    large, small = (Shrink("", Target(store.root, "db", Shape.ROW_COPIES, "rows", size)) for size in (9, 1))
    main, other = store.main(outputs=["a.out"], at=session_at), Session(("other",), paths=file(store.write("other")))

    items = store.items(main._replace(shrinks=(large,)), other._replace(shrinks=(small,)), leaks=(OUTPUTS,))

    assert items[0].last_activity == 3000.0
    assert [(item.size_bytes, item.last_activity) for item in items[2:]] == [(1, 1000.0), (9, 3000.0)]
