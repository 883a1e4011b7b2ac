import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from reclaimd.reports.digest.page import LAYERS, draw
from reclaimd.service.tasks.digest import send_digest
from reclaimd.state.history.trends import Point
from reclaimd.units import DAY, HOUR, WEEK
from support.bazel import output_base
from support.gemini import Gemini
from support.listeners import Desktop, Webhook
from support.world import PROJECT_ROOT


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _value in attributes)

    def handle_data(self, data):
        self.texts.append(data.strip())


def digest(world):
    run = world.run("digest", "--format", "json")
    assert run.code == 0, run.err
    return run.json


def saved(made):
    """The Markdown and the HTML."""
    return [Path(path).read_text() for path in made["files"]]


def add(world, session, megabytes):
    world.write(session.folder / f"tool-results/{world.now}.txt", "x" * megabytes * 10**6)


def test_it_sums_up_the_week_since_the_last_digest(world, claude):
    shop, api, gone = (claude.session(project=f"src/{name}") for name in ("shop", "api", "gone"))
    add(world, shop, 5), add(world, gone, 1)
    digest(world)
    world.now += 1
    add(world, shop, 1)
    world.scan()
    world.now += 3 * DAY
    world.reclaim("--project", gone.project)
    add(world, api, 3)
    world.now += 4 * DAY - HOUR

    markdown, html = saved(digest(world))

    assert re.search(r"Agents hold 9\.\d MB, up 3\.0 MB since", markdown)
    assert re.search(r"9\.\d MB is reclaimable now, in 2 items", markdown)
    assert "reclaimd freed 1.0 MB." in markdown
    largest, fastest = (re.findall(r"~/src/(\w+)", part) for part in markdown.split("## Fastest"))
    assert (largest, fastest) == (["shop", "api"], ["api", "shop"])
    assert {"+3.0 MB", "1.0 MB", "~/src/api", "Size over time"} <= set(Page(html).texts)

    world.now += WEEK
    assert "unchanged since" in (next_week := saved(digest(world))[0])
    assert "freed" not in next_week


def test_after_a_long_sleep_the_change_reaches_back_across_it(world, claude):
    session = claude.session()
    world.scan()
    add(world, session, 2)
    world.now += 20 * DAY
    world.scan()
    world.now += DAY

    assert "up 2.0 MB since" in saved(digest(world))[0]


def test_it_deletes_nothing_and_its_command_works_a_week_later(world, claude):
    session = claude.session()
    world.configure('[schedule]\nplan_lifetime = "2d"')
    before = world.snapshot()

    run = world.run("digest")

    assert world.snapshot() == before
    world.now += WEEK
    world.scan()
    (command,) = re.findall(r"^ +reclaimd (approve \S+)$", run.out, re.MULTILINE)
    assert world.run(*command.split(), "--yes").code == 0
    assert not session.transcript.exists()


def test_a_harness_whose_figures_are_all_zero_has_no_row(world, claude):
    claude.session()
    output_base(world, world.home / "src/gone")
    world.reclaim("--harness", "bazel")

    rows = world.run("digest").out.partition("## By harness")[2].partition("##")[0]

    assert ("| Claude Code" in rows, "| Bazel" in rows) == (True, False)


def test_with_no_store_it_is_still_saved(world):
    made = digest(world)

    markdown, html = saved(made)
    assert made["plan"] is None
    assert "Nothing is reclaimable now." in markdown
    assert "no store was found" in Page(html).texts
    assert "approve" not in markdown + html


def test_below_the_floor_it_says_why_there_is_no_plan(world, claude):
    claude.session()
    world.configure('[older_than]\nlog = "1h"')

    assert all("There is no plan" in text for text in saved(digest(world)))


@pytest.mark.parametrize(
    "title",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)> &lt;",
        "![a](a.png) [b](b)",
        "| `b` \\| *c* _d_ ~~e~~",
        "{{ 7 * 7 }}",
    ],
)
def test_a_title_and_a_project_stay_text_in_both_files(world, claude, title):
    claude.session(title, project=f"src/{title}")

    markdown, html = saved(digest(world))

    for page in Page(html), Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)):
        assert {title, f"~/src/{title}"} <= set(page.texts)
        assert not {"script", "img", "a", "link"} & set(page.tags)
        assert not {"src", "href"} & page.attributes


def test_the_command_prints_a_title_without_escapes(world, claude):
    claude.session("Fix my_app & <b> [now]")

    out = world.run("digest").out

    assert "Fix my_app & <b> [now]" in out
    assert "\\" not in out


def test_a_title_that_is_not_utf8_is_spelled_out(world, claude):
    claude.session("caf\udce9 \x1b[2J")

    assert all("udce9" in text for text in saved(digest(world)))


@pytest.mark.parametrize(("settings", "warned"), [("{}", True), ('{"cleanupPeriodDays": 3650}', False)])
def test_it_warns_of_the_harnesss_own_sweep(world, claude, settings, warned):
    for days in (24, 28, 20):
        world.set_age(claude.session().transcript, days=days)
    world.write(claude.root / "settings.json", settings)
    desktop = Desktop(world)

    made = world.run("digest", "--send", "--format", "json").json

    for text in (*saved(made), desktop.calls[0][-1], json.dumps(made["notes"])):
        assert ("Claude Code itself will delete 2 conversations in the coming week" in text) is warned
        assert ("cleanupPeriodDays" in text) is warned


def test_it_warns_of_geminis_sweep_too(world):
    gemini = Gemini(world)
    gemini.session(idle_days=25), gemini.session(idle_days=10)

    _markdown, html = saved(digest(world))

    assert "Gemini CLI itself will delete 1 conversation in the coming week" in html
    assert "general.sessionRetention.enabled" in html


def test_it_says_when_something_could_not_be_read(world, claude):
    session = claude.session()
    assert not any("could not be read" in text for text in saved(digest(world)))

    session.transcript.write_bytes(b"\xff not a record\n")

    assert all("Claude Code: 1 item could not be read" in text for text in saved(digest(world)))


def test_the_service_sends_details_to_the_desktop_and_figures_to_a_url(world, claude):
    claude.session("<script>Secret plans", project="src/hidden")
    desktop = Desktop(world)
    with Webhook() as hook:
        world.configure(f'[notify]\nurls = ["{hook.url}"]')

        send_digest(world.context)

    (remote,) = hook.received
    assert "is reclaimable now, in 1 item" in remote["message"]
    assert "reclaimd approve 20" in remote["message"]
    assert not re.search("Secret|hidden|/", remote["title"] + remote["message"])
    assert "&lt;script&gt;Secret plans" in desktop.calls[0][-1]
    assert sorted(path.suffix for path in (world.state / "digests").iterdir()) == [".html", ".md"]


def test_only_send_notifies(world):
    desktop = Desktop(world)

    assert (world.run("digest").code, len(desktop.calls)) == (0, 0)
    assert (world.run("digest", "--send").code, len(desktop.calls)) == (0, 1)


@pytest.mark.parametrize(
    ("desktop", "complaint"), [("true", "there is no desktop session"), ("false", "nowhere to send it")]
)
def test_a_digest_that_cannot_be_sent_is_saved_and_the_command_fails(world, desktop, complaint):
    world.configure(f"[notify]\ndesktop = {desktop}")

    run = world.run("digest", "--send")

    assert (run.code, complaint in run.err) == (1, True)
    assert len(list((world.state / "digests").iterdir())) == 2


def test_importing_it_brings_in_no_heavy_library():
    check = "import sys, reclaimd.reports.digest, reclaimd.service.notify.queue; print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", check], cwd=PROJECT_ROOT / "daemon", text=True).split()

    assert "reclaimd.reports.digest" in modules
    assert not {"apprise", "jinja2"} & set(modules)


def test_the_chart_stacks_harnesses_to_scale():
    chart = draw([Point(0, {"a": 10}), Point(DAY, {"a": 20, "b": 5}), Point(4 * DAY, {"a": 30, "b": 15})])

    assert [tick.label for tick in chart.sizes] == ["0", "10 B", "20 B", "30 B", "40 B", "50 B"]
    assert chart.layers[1].outline.split() == [
        *("0.00,80.0", "25.00,50.0", "100.00,10.0"),
        *("100.00,40.0", "25.00,60.0", "0.00,80.0"),
    ]


def test_the_smallest_of_many_harnesses_share_a_layer():
    chart = draw([Point(0, {str(size): size for size in range(1, 10)})])

    assert (len(chart.layers), chart.layers[-1].label, chart.times) == (LAYERS, "Others", ())
    assert sum(layer.share for layer in chart.layers) == pytest.approx(100)
