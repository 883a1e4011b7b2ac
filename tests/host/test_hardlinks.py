import random

from reclaimd.host.hardlinks import pack_linked, unpack_linked


def test_ranges_tell_a_trees_files_apart_exactly():
    inodes = random.Random(0).sample(range(1, 2000), 1000)
    linked, others = set(inodes[:700]), inodes[700:]
    unpacked = unpack_linked(pack_linked(linked, others))
    assert {inode for inode in inodes if inode in unpacked} == linked


def test_files_from_one_store_take_two_numbers():
    assert pack_linked(set(range(100, 90_000, 7)), [5, 100_000]) == (100, -89_994)
