import pytest

from reclaimd.cli.loading import COMMANDS, load_command
from reclaimd.units import parse_size

WITH_FORMAT = [name for name in COMMANDS if any("--format" in option.opts for option in load_command(name).params)]


@pytest.mark.parametrize("name", WITH_FORMAT)
def test_json_is_parsed_as_format_json(name):
    def parsed(*arguments):
        return load_command(name).make_context(name, list(arguments), resilient_parsing=True).params

    assert parsed("--json") == parsed("--format", "json") != parsed()


def test_json_prints_json_and_is_unknown_to_a_command_without_a_format(world, claude):
    session = claude.session()

    assert world.run("scan", "--json").json.session(session.id)
    assert world.run("uninstall", "--json").code == 2


@pytest.mark.parametrize(("text", "size"), [("20G", 20 * 10**9), ("1.5 t", 15 * 10**11), ("2Mi", 2**21), ("7B", 7)])
def test_a_size_needs_no_b(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["20", "20i", "G", "20GG", "20bb"])
def test_a_size_still_needs_a_unit(text):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(text)


def test_the_short_form_works_in_the_settings_and_on_the_command_line(world, claude):
    claude.session()
    world.configure('[alerts]\nmin_free = "20G"')

    assert world.context.settings.alerts.min_free == 20 * 10**9
    assert world.scan("--free", "20G")["free"] == world.scan("--free", "20GB")["free"]
