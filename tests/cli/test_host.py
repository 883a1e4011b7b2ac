import socket


def test_scans_receipts_status_and_digests_name_the_machine(world, claude):
    claude.session()
    documents = [world.run(command, "--json").json for command in ("scan", "status", "digest")]
    documents.append(world.reclaim())

    assert [each["host"] for each in documents] == [socket.gethostname()] * 4
