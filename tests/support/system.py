"""Real permission errors and real mounts, for root and ordinary users alike."""

import ctypes
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import pytest

from reclaimd.host.platforms import platform_named
from reclaimd.host.snapshots import why_blind

_DETACH = 2
_CAPABILITY_VERSION_3 = 0x20080522
_OVERRIDE_MODES = 0b1110  # DAC_OVERRIDE, DAC_READ_SEARCH and FOWNER


@contextmanager
def obeying_modes():
    """Makes root subject to file modes like anyone else, in this thread."""
    if os.geteuid() != 0:
        yield
        return
    if sys.platform != "linux":
        pytest.skip("root ignores file modes")
    libc = ctypes.CDLL(None, use_errno=True)
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~_OVERRIDE_MODES
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        assert libc.capset(header, sets) == 0


@contextmanager
def mode(path, bits):
    before = path.stat().st_mode
    path.chmod(bits)
    try:
        with obeying_modes():
            yield
    finally:
        if path.exists():
            path.chmod(before)


@contextmanager
def mounted(point, *arguments):
    if sys.platform != "linux" or subprocess.run(["mount", *arguments, point], capture_output=True).returncode:
        pytest.skip("mounting needs root on Linux")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", point], check=True)


@contextmanager
def silent_mount(point):
    """A FUSE mount that has no server, so that every call into it hangs until the block ends."""
    libc = ctypes.CDLL(None)
    try:
        fuse = os.open("/dev/fuse", os.O_RDWR)
    except OSError:
        pytest.skip("there is no /dev/fuse to open")
    try:
        options = f"fd={fuse},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
        if libc.mount(b"silent", bytes(point), b"fuse", 0, options.encode()):
            pytest.skip("mounting needs root on Linux")
        yield
    finally:
        os.close(fuse)
        libc.umount2(bytes(point), _DETACH)


@contextmanager
def hiding_open_files(world):
    """Makes every process look as if it had no file open, with no error to say so."""
    platform = platform_named(world.platform)
    read = platform.read_processes

    def hidden(include):
        table = read(include)
        return replace(table, processes=tuple(replace(each, open_paths=()) for each in table.processes))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(platform, "read_processes", hidden)
        why_blind.cache_clear()
        try:
            yield
        finally:
            why_blind.cache_clear()
