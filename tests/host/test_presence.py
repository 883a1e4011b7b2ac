import pytest

from reclaimd.host.presence import is_absent


def test_only_a_missing_name_in_a_readable_directory_is_absent(world):
    file = world.write("folder/file")
    (world.home / "link").symlink_to("folder")

    assert not is_absent(str(file))
    assert not is_absent(f"{world.home}/link/file")
    for name in ("folder/other", "missing/deeper/file", "link/other", "folder/file/below"):
        assert is_absent(f"{world.home}/{name}")


@pytest.mark.parametrize("name", ["link", "link/file", "link/deeper/file"])
def test_a_dangling_link_is_not_absence(world, name):
    (world.home / "link").symlink_to("unmounted/disk")

    with pytest.raises(OSError, match="a link to unmounted/disk, which is not there") as raised:
        is_absent(f"{world.home}/{name}")

    assert raised.value.filename == f"{world.home}/link"
