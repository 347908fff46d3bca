import os
import random
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from afterword.errors import InvalidInput
from afterword.sync.transports.base import ChannelError, Offline
from rig.transports import SECRET, log, told


@pytest.mark.slow
def test_only_create_makes_the_table_and_channels_share_it(postgres, join):
    location = postgres()
    with pytest.raises(ChannelError, match="no channel"):
        join(location, create=False)
    join(location).append("a", 1, [b"default"])
    join(f"{location}&channel=team").append("a", 1, [b"team", b"2"])
    assert log(join(location)) == [b"default"]
    assert join(f"{location}&channel=team").heads() == {"a": 2}


@pytest.mark.slow
def test_a_wrong_database_password_is_an_error_and_is_not_shown(postgres, join):
    with pytest.raises(ChannelError, match="authentication failed") as failure:
        join(f"{postgres()}&password={SECRET}")
    assert failure.type is ChannelError and SECRET not in told(failure)


@pytest.mark.slow
def test_sslrootcert_system_trusts_what_the_system_does_and_nothing_else(postgres, join, monkeypatch):
    location = postgres().replace(f"host={postgres.folder}", "host=127.0.0.1&sslrootcert=system")
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, "")  # so that it is put back afterwards
        monkeypatch.delenv(name)
    with pytest.raises(ChannelError, match="certificate verify failed"):
        join(location)
    os.environ.pop("SSL_CERT_FILE", None)
    trusting = ssl.get_default_verify_paths()._replace(cafile=str(postgres.certificate))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: trusting)
    assert join(location).heads() == {}


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1", "EUC_TW"])
def test_a_database_may_have_any_encoding(postgres, join, encoding):
    channel = join(postgres(f"ENCODING {encoding} TEMPLATE template0"))
    channel.append("a", 1, [b"\xff"])
    assert (channel.heads(), log(channel)) == ({"a": 1}, [b"\xff"])


@pytest.mark.slow
def test_a_teammate_is_told_the_grant_and_it_is_enough(postgres, join):
    join(location := postgres()).append("a", 1, [b"1"])
    with psycopg.connect(location, autocommit=True) as owner:
        owner.execute("CREATE ROLE your_role LOGIN PASSWORD 'made-up'")
        teammate = join(f"{location}&user=your_role&password=made-up", create=False)
        with pytest.raises(ChannelError, match="permission denied") as failure:
            teammate.heads()
        owner.execute(str(failure.value).rpartition("run: ")[2])
    teammate.append("b", 1, [b"purged"])
    teammate.rewrite("b", {1: b"blank"})
    assert (log(teammate), log(teammate, "b")) == ([b"1"], [b"blank"])


def test_a_url_that_libpq_cannot_read_is_not_quoted(tmp_path, join):
    with pytest.raises(InvalidInput) as failure:
        join(f"postgres://me:{SECRET}%zz@/db?host={tmp_path}")
    assert SECRET not in told(failure)


@pytest.mark.slow
def test_a_missing_row_is_a_gap_and_a_lost_connection_is_made_again(postgres, join):
    channel = join(location := postgres())
    channel.append("a", 1, [b"1", b"2", b"3"])
    with psycopg.connect(location, autocommit=True) as admin:
        admin.execute("DELETE FROM afterword_blobs WHERE number = 2")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name = 'afterword'"
        )
    with pytest.raises(Offline):
        channel.heads()
    blobs = channel.read("a", 0)
    assert next(blobs) == (1, b"1")
    with pytest.raises(ChannelError, match="Entry 2 of device a"):
        next(blobs)


@pytest.mark.slow
def test_a_reader_skips_nothing_while_fifty_devices_write(postgres, join):
    reader, start = join(location := postgres()), threading.Barrier(50)
    with psycopg.connect(location, autocommit=True) as admin:  # so that commits come in another order than inserts
        admin.execute(
            "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql"
            " AS 'BEGIN PERFORM pg_sleep(random() / 10); RETURN NULL; END';"
            "CREATE TRIGGER dawdle AFTER INSERT ON afterword_blobs EXECUTE FUNCTION dawdle()"
        )
    written = {f"d{device}": [f"{device} {number}".encode() for number in range(20)] for device in range(50)}
    seen = {device: [] for device in written}

    def write(device):
        channel, done, chance = join(location), 0, random.Random(device)
        start.wait(60)
        while batch := written[device][done : done + chance.randint(1, 3)]:
            channel.append(device, done + 1, batch)
            done += len(batch)

    def follow():
        for device, head in reader.heads().items():
            if head > len(seen[device]):
                seen[device] += [blob for _, blob in reader.read(device, len(seen[device]))]

    with ThreadPoolExecutor(50) as pool:
        writers = [pool.submit(write, device) for device in written]
        while not all(writer.done() for writer in writers):
            follow()
            time.sleep(0.005)
    assert [writer.exception() for writer in writers] == [None] * 50
    assert any(seen.values())
    follow()
    assert seen == written
