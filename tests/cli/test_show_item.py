def test_an_item_is_printed_in_full_with_its_first_prompt(world, claude):
    prompt = "Fix the login redirect, " + "and do it well, " * 12 + "\nthen \x1b[2J[bold]rest"
    session = claude.session(prompt)
    item = world.scan().session(session.id)

    out = world.run("show", item["id"]).out

    assert f"  | {prompt.splitlines()[0]}".rstrip() in out
    assert "  | then \\x1b[2J[bold]rest" in out
    assert all(text in out for text in (*item["paths"], session.id, str(session.project), "candidate: idle for"))
    assert world.run("show", session.id, "--format", "json").json.item(id=item["id"])["prompt"] == prompt


def test_an_item_that_stays_and_a_group_need_no_plan_and_make_none(world, claude):
    session, log = claude.session(), claude.debug_log()
    claude.resume(session)
    assert "recent: active within" in world.run("show", session.id).out
    assert not list(world.state.glob("plans/*"))

    assert str(log) in world.run("show", world.scan().item(kind="log")["id"]).out


def test_an_item_that_only_a_plan_knows_is_found(world, claude):
    session = claude.session()
    scan = world.scan()
    world.variables["CLAUDE_CONFIG_DIR"] = str(world.home / "another")

    assert f"as plan {scan.plan_id} saw it" in world.run("show", session.id).out


def test_an_unknown_id_is_refused(world):
    run = world.run("show", "0123456789ab")
    assert (run.code, "no plan, item or session has that id" in run.err) == (1, True)


def test_the_start_of_a_sessions_id_may_look_like_a_plans(world, claude):
    session = claude.session(key="20261225-e769-4c1d-9a55-0123456789ab")
    plan = world.scan()["plan"]["id"]

    assert world.run("show", "20261225-e769", "--format", "json").json.item()["session"] == session.id
    assert world.run("show", plan, "--format", "json").json["plan"]["id"] == plan
