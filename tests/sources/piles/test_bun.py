import os
import subprocess
import sys

import pytest

from support.bun import leftover

# Maps the file and closes it, as loading a library does.
MAP = """
import ctypes, os, sys
fd = os.open(sys.argv[1], os.O_RDONLY)
ctypes.CDLL(None).mmap(None, ctypes.c_size_t(1), 1, 2, fd, ctypes.c_long(0))
os.close(fd)
print(flush=True)
sys.stdin.read()
"""


def test_idle_leftovers_are_one_item_and_nothing_else_in_tmp_is_touched(world):
    leftover(world), leftover(world, "hm")
    young = leftover(world)
    world.set_age(young, days=3)
    others = {world.write(world.tmp / name) for name in (".bun-1000-abcdef0123456789.so", ".notes-00000000.so", "a.so")}

    receipt = world.reclaim()

    assert receipt.item(harness="bun")["title"] == "2 leaked files"
    assert set(world.tmp.iterdir()) == {young, *others}


@pytest.mark.parametrize("name", [".5f3c9e1a7b2d4c60-00000000.dylib", ".5f3c9e1a7b2d4c60-0000001a.so"])
def test_a_macs_library_and_any_second_number_are_leftovers_too(world, name):
    world.write(world.tmp / name)
    other = world.write(world.tmp / ".5f3c9e1a7b2d4c60-settings.dylib")

    world.reclaim()

    assert list(world.tmp.iterdir()) == [other]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_mapped_library_survives(world):
    mapped, _control = leftover(world), leftover(world)
    scan = world.scan()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    world.own(subprocess.Popen([sys.executable, "-c", MAP, mapped], **pipes)).stdout.readline()

    world.apply(scan)

    assert list(world.tmp.iterdir()) == [mapped]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_leftover_is_not_listed(world):
    own, theirs = leftover(world), leftover(world)
    os.chown(theirs, 12345, 12345)

    assert world.scan().item(harness="bun")["paths"] == [str(own)]
