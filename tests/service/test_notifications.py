import json
import shutil
import socket

import pytest

from reclaimd.reports.messages import Message, refusal_message
from reclaimd.reports.receipt import receipt_message
from reclaimd.service.notify import channels
from reclaimd.service.notify.queue import deliver_queued, notify, queue_message
from reclaimd.state.history.deliveries import WAITING_PER_TARGET, failing_targets
from reclaimd.units import DAY, MINUTE
from support.listeners import Desktop, Webhook

MESSAGE = Message("3 GB reclaimable", "Most of it in ~/src/shop", "3 GB in all")


@pytest.fixture
def quiet():
    """Unlike the service's other tests, these want the desktop."""


@pytest.fixture
def hook():
    with Webhook() as hook:
        yield hook


def send_to(world, *urls, details=False):
    world.configure(f"[notify]\ndesktop = false\nurls = {json.dumps(urls)}\nremote_details = {json.dumps(details)}")


def failing(world):
    with world.context.state.history() as history:
        return failing_targets(history)


def retry_after(world, seconds):
    world.now += seconds
    deliver_queued(world.context, {})


@pytest.mark.parametrize(("details", "body"), [(False, MESSAGE.remote_body), (True, MESSAGE.body)])
def test_a_url_gets_figures_only_unless_the_user_opts_in(world, hook, details, body):
    send_to(world, hook.url, details=details)

    assert notify(world.context, MESSAGE) == []

    assert [(each["title"], each["message"]) for each in hook.received] == [
        (f"{MESSAGE.title} ({socket.gethostname()})", body)
    ]


def test_markup_stays_text_at_a_url_that_takes_html(world, hook):
    send_to(world, f"{hook.url}?format=html", details=True)

    notify(world.context, Message("Title", "<script>alert(1)</script>", ""))

    assert hook.received[0]["message"] == "&lt;script&gt;alert(1)&lt;/script&gt;"


def test_only_the_failed_target_is_tried_again_and_its_secret_is_not_kept(world, hook):
    with Webhook() as broken:
        broken.status = 503
        send_to(world, hook.url, broken.url)
        problems = notify(world.context, MESSAGE)
        assert problems == failing(world)
        assert problems == [
            "Notifications to URL 2 of notify.urls (json) fail: the server answered with status 503. "
            "Check that URL and the network."
        ]
        assert b"s3cret" not in (world.state / "history.db").read_bytes()

        broken.status = 200
        retry_after(world, 6 * MINUTE)
        retry_after(world, DAY)

    assert (len(hook.received), len(broken.received), failing(world)) == (1, 1, [])
    assert broken.received[0]["message"].startswith("3 GB in all\nDelayed: this is from 20")


def test_a_retry_follows_an_opt_out_made_meanwhile(world, hook):
    hook.status = 500
    send_to(world, hook.url, details=True)
    notify(world.context, MESSAGE)

    hook.status = 200
    send_to(world, hook.url)
    retry_after(world, DAY)

    assert hook.received[0]["message"].startswith(MESSAGE.remote_body)


def test_a_mistyped_url_is_named_by_its_place_and_forgotten_once_removed(world):
    send_to(world, "s3cret-token")
    (problem,) = notify(world.context, MESSAGE)
    assert problem.startswith("Notifications to URL 1 of notify.urls fail: Apprise does not accept it as a URL.")

    send_to(world)
    deliver_queued(world.context, {})

    assert failing(world) == []


def test_a_server_that_never_answers_is_given_up_on(world, monkeypatch):
    monkeypatch.setattr(channels, "REMOTE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        send_to(world, f"json://127.0.0.1:{silent.getsockname()[1]}")

        assert "no answer in 0.2 seconds" in notify(world.context, MESSAGE)[0]


def test_the_desktop_gets_the_details_as_text(world):
    desktop = Desktop(world)

    notify(world.context, Message("--help", "<script>a & b</script>\nC:\\new \x1b[2J \udcff\0", ""))

    assert desktop.calls[0][-3:] == [
        "--",
        "--help",
        "&lt;script&gt;a &amp; b&lt;/script&gt;\nC:\\\\new \\\\x1b[2J \\\\udcff\\\\x00",
    ]


def test_busctl_stands_in_for_notify_send(world):
    desktop = Desktop(world, "busctl")

    assert notify(world.context, Message("Title", "<b>", "")) == []

    assert desktop.calls[0][-5:] == ["Title", "&lt;b&gt;", "0", "0", "-1"]


def test_macos_gets_the_text_as_arguments_and_not_as_script(world):
    desktop = Desktop(world, "osascript", platform="darwin")

    notify(world.context, Message("Title", '" & (do shell script "id") & "', ""))

    *script, title, body = desktop.calls[0]
    assert (title, body) == ("Title", '" & (do shell script "id") & "')
    assert "shell" not in " ".join(script)


@pytest.mark.parametrize(("program", "platform"), [("notify-send", "linux"), ("osascript", "darwin")])
def test_nothing_is_started_outside_a_desktop_session(world, program, platform):
    desktop = Desktop(world, program, platform=platform)
    del world.variables["DBUS_SESSION_BUS_ADDRESS"], world.variables["XPC_SERVICE_NAME"]

    (problem,) = notify(world.context, MESSAGE)

    assert desktop.calls == []
    assert "there is no desktop session" in problem
    assert "notify.desktop = false" in problem


def test_a_desktop_that_hangs_is_given_up_on(world, monkeypatch):
    monkeypatch.setattr(channels, "DESKTOP_SECONDS", 0.2)
    Desktop(world, then=f"exec {shutil.which('sleep')} 600")

    assert "notify-send failed: there was no answer" in notify(world.context, MESSAGE)[0]


def test_retries_slow_down_and_end_after_a_week(world):
    desktop = Desktop(world, then="exit 1")
    notify(world.context, MESSAGE)

    attempts = []
    for _tick in range(8):
        retry_after(world, 5 * MINUTE)
        attempts.append(len(desktop.calls))
    assert attempts == [2, 3, 3, 4, 4, 4, 4, 5]

    retry_after(world, 7 * DAY)
    assert (len(desktop.calls), failing(world)) == (5, [])


def test_a_clock_set_back_does_not_stall_retries(world):
    desktop = Desktop(world, then="exit 1")
    notify(world.context, MESSAGE)

    retry_after(world, -30 * DAY)

    assert len(desktop.calls) == 2


def test_a_target_that_comes_back_gets_the_newest_messages_in_order(world):
    desktop = Desktop(world, then="exit 1")
    for number in range(8):
        notify(world.context, Message(str(number), "", ""))
    retry_after(world, DAY)
    assert (len(desktop.calls), len(failing(world))) == (9, 1)

    Desktop(world)
    notify(world.context, MESSAGE)
    assert failing(world) == []
    deliver_queued(world.context, {})

    assert [call[-2] for call in desktop.calls[10:]] == [str(number) for number in range(8 - WAITING_PER_TARGET, 8)]


def test_a_message_goes_out_when_the_history_cannot_be_written(world):
    desktop = Desktop(world)
    (world.state / "history.db").mkdir(parents=True)

    assert notify(world.context, MESSAGE) == []

    assert len(desktop.calls) == 1


def test_every_queued_message_goes_out_once_and_in_order(world):
    desktop = Desktop(world)
    titles = [str(number) for number in range(WAITING_PER_TARGET + 3)]
    for title in titles:
        assert queue_message(world.context, Message(title, "body", ""))
    assert (desktop.calls, failing(world)) == ([], [])

    retry_after(world, 0)
    retry_after(world, DAY)

    assert [call[-2:] for call in desktop.calls] == [[title, "body"] for title in titles]


def test_a_message_that_a_target_refuses_holds_up_no_newer_one(world):
    desktop = Desktop(world, then='case "$*" in *refused*) exit 1;; esac')
    for title in ("refused", "taken"):
        queue_message(world.context, Message(title, "", ""))

    (problem,) = deliver_queued(world.context, {})

    assert [call[-2] for call in desktop.calls][:2] == ["refused", "taken"]
    assert failing(world) == [problem]


def test_a_queued_message_goes_out_once_though_the_history_cannot_note_it(world, monkeypatch):
    desktop, unsaved = Desktop(world), {}
    queue_message(world.context, MESSAGE)
    monkeypatch.setattr("reclaimd.state.history.opening._BUSY_SECONDS", 0)

    with world.context.state.history() as writer:
        writer.execute("BEGIN IMMEDIATE")
        deliver_queued(world.context, unsaved)
        deliver_queued(world.context, unsaved)
        assert len(desktop.calls) == 1
    deliver_queued(world.context, unsaved)
    retry_after(world, DAY)

    assert len(desktop.calls) == 1


def test_a_receipt_and_a_refusal_name_nothing_remotely(world, claude):
    claude.session("Secret plans")
    receipt = world.reclaim()

    done, refused = receipt_message(receipt), refusal_message('"~/src/shop" is not a line of the plan.')

    assert "1 of 1 item deleted" in done.remote_body
    assert f"reclaimd show {receipt.plan_id}" in done.body
    assert "~/src/shop" in refused.body
    assert not any(word in each.title + each.remote_body for each in (done, refused) for word in ("Secret", "/"))
