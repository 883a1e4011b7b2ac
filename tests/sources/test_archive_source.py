import time

import pytest

from support.archives import write_archive


@pytest.mark.parametrize(
    ("planned_days_later", "restored", "expected"),
    [(0, False, "skipped_ambiguous"), (10, False, "candidate"), (10, True, "skipped_ambiguous")],
)
def test_an_unreadable_archive_keeps_those_that_it_could_need(world, planned_days_later, restored, expected):
    source = write_archive(world, "aa")
    day = time.strftime("%Y%m%d", time.localtime(time.time() + planned_days_later * 86400))
    write_archive(world, "bb", plan=f"{day}-3f9a").write_bytes(b"damaged")
    if restored:
        world.write(f"{source}.restored", "")

    assert world.scan("--kind", "archive").item(path=str(source))["classification"] == expected
