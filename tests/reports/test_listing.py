def test_a_long_title_leaves_the_columns_in_line(world, claude):
    claude.session("Short")
    claude.session("A title of many words " * 9)

    heading, *lines = world.run("list").out.splitlines()

    assert [line.index("~/") for line in lines] == [heading.index("Project")] * 2
