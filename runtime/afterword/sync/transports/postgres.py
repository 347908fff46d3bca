"""A channel in one PostgreSQL table.

A cursor is a number in one device's log, and a number is inserted only once the one before it is committed. So no
order of commits can make a reader skip a row, as it could with a sequence that all devices shared.
"""

import os
import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from afterword.errors import InvalidInput
from afterword.sync.transports import base, locations
from afterword.sync.transports.base import ChannelError, Offline, Transport

_DEFAULTS = {
    "connect_timeout": "10",
    "fallback_application_name": "afterword",
    "keepalives_count": "3",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "tcp_user_timeout": "60000",
}
# Set for each transaction, because a pooler may run the next one on another connection.
_BEGIN = """
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = '5min';
    SET LOCAL lock_timeout = '1min';
    SET LOCAL idle_in_transaction_session_timeout = '5min';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'
"""
_CREATE = """
    SELECT pg_advisory_xact_lock(hashtext('afterword_blobs'));
    CREATE TABLE IF NOT EXISTS afterword_blobs (
        channel text COLLATE "C", device text COLLATE "C", number bigint, data bytea NOT NULL,
        PRIMARY KEY (channel, device, number)
    )
"""
# One step down the index for each device, where GROUP BY would read every row.
_HEADS = """
    WITH RECURSIVE heads AS (
        (SELECT device, number FROM afterword_blobs WHERE channel = %(channel)s
         ORDER BY device DESC, number DESC LIMIT 1)
        UNION ALL
        SELECT next.* FROM heads, LATERAL (
            SELECT device, number FROM afterword_blobs WHERE channel = %(channel)s AND device < heads.device
            ORDER BY device DESC, number DESC LIMIT 1
        ) AS next
    )
    SELECT device, number FROM heads
"""
_HEAD = "SELECT coalesce(max(number), 0) FROM afterword_blobs WHERE channel = %s AND device = %s"
# At most 500 rows, and no more of them once they hold 4 MiB.
_PAGE = """
    SELECT number, size, CASE WHEN size <= %s THEN data END FROM (
        SELECT *, sum(size) OVER (ORDER BY number) - size AS before FROM (
            SELECT number, data, length(data) AS size FROM afterword_blobs
            WHERE channel = %s AND device = %s AND number > %s ORDER BY number LIMIT 500
        ) AS candidates
    ) AS measured WHERE before < 4194304 ORDER BY number
"""
_INSERT = "INSERT INTO afterword_blobs (channel, device, number, data) VALUES (%s, %s, %s, %b)"
_REPLACE = f"{_INSERT} ON CONFLICT (channel, device, number) DO UPDATE SET data = excluded.data"
# An error in connecting has no SQLSTATE, so only its words tell a refusal from an outage.
_REFUSED = re.compile(r"(?i)password|authenticat|pg_hba|does not exist|permi(ssion|tted)|certificate|invalid|SSL was")
_PASSING_STATES = ("08", "40", "53300", "55P03", "57")  # connection, deadlock, too many clients, lock, shutdown


class PostgresTransport(Transport):
    def __init__(self, location: str, *, create: bool = False) -> None:
        self._location = location
        self._channel, self._parameters = _parsed(location)
        self._connection: psycopg.Connection[Any] | None = None
        _locate_system_certificates()
        try:
            with self._transaction() as cursor:
                if cursor.execute("SELECT to_regclass('afterword_blobs')").fetchone() == (None,):
                    if not create:
                        raise ChannelError(f"There is no channel in {locations.shown(location)}.")
                    cursor.execute(_CREATE)
        except BaseException:
            self.close()
            raise

    def heads(self) -> dict[str, int]:
        with self._transaction() as cursor:
            rows = cursor.execute(_HEADS, {"channel": self._channel}).fetchall()
        return {device: head for device, head in sorted(rows) if base.DEVICE.fullmatch(device)}

    def read(self, device: str, after: int) -> Iterator[tuple[int, bytes]]:
        base.check(device)
        while page := self._page(device, after):
            for number, size, blob in page:
                after += 1
                if number != after:
                    raise base.missing(device, after)
                base.check_size(device, size)
                yield number, blob

    def append(self, device: str, first: int, blobs: Sequence[bytes]) -> None:
        base.check(device, blobs)
        with self._transaction() as cursor:
            base.check_next(device, first, self._head(cursor, device))
            try:
                cursor.executemany(_INSERT, ((self._channel, device, *row) for row in enumerate(blobs, first)))
            except psycopg.errors.UniqueViolation:
                raise base.taken(device, first) from None

    def rewrite(self, device: str, blobs: Mapping[int, bytes]) -> None:
        base.check(device, blobs.values())
        with self._transaction() as cursor:
            base.check_within(device, blobs, self._head(cursor, device))
            cursor.executemany(_REPLACE, ((self._channel, device, *row) for row in sorted(blobs.items())))
        if blobs:
            with self._connected() as connection:  # for anyone but the table's owner, this only warns
                connection.execute("VACUUM (SKIP_LOCKED) afterword_blobs")

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _head(self, cursor: psycopg.Cursor[Any], device: str) -> int:
        return int(cursor.execute(_HEAD, (self._channel, device)).fetchall()[0][0])

    def _page(self, device: str, after: int) -> list[tuple[int, int, bytes]]:
        with self._transaction() as cursor:
            return cursor.execute(_PAGE, (base.BLOB_LIMIT, self._channel, device, after), binary=True).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[psycopg.Cursor[Any]]:
        with self._connected() as connection, connection.transaction(), connection.cursor() as cursor:
            yield cursor.execute(_BEGIN)

    @contextmanager
    def _connected(self) -> Iterator[psycopg.Connection[Any]]:
        try:
            if not self._connection or self._connection.closed:
                self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._parameters)
            yield self._connection
        except psycopg.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: psycopg.Error) -> ChannelError:
        words = error.diag.message_primary or str(error)
        passes = error.sqlstate.startswith(_PASSING_STATES) if error.sqlstate else not _REFUSED.search(words)
        detail = f"{locations.shown(self._location)}: {locations.scrubbed(words, self._location)}"
        if passes and isinstance(error, psycopg.OperationalError):
            return Offline(f"Cannot reach {detail}")
        if isinstance(error, psycopg.errors.InsufficientPrivilege) and "afterword_blobs" in words:
            detail += " Its owner must run: GRANT SELECT, INSERT, UPDATE ON afterword_blobs TO your_role"
        return ChannelError(f"Cannot use {detail}")


def _locate_system_certificates() -> None:
    """Make `sslrootcert=system` work. The OpenSSL in psycopg's wheel looks in a folder of the machine that built it."""
    paths = ssl.get_default_verify_paths()
    for name, path in (("SSL_CERT_FILE", paths.cafile or "/etc/ssl/cert.pem"), ("SSL_CERT_DIR", paths.capath)):
        if path and os.path.exists(path):
            os.environ.setdefault(name, path)


def _parsed(location: str) -> tuple[str, dict[str, Any]]:
    """The channel's name, and libpq's parameters."""
    url = locations.Url.parse(location)
    assert url
    channel = unquote(dict(url.parameters).get("channel", "channel=default").partition("=")[2])
    if not re.fullmatch(r"[\w.-]{1,64}", channel):
        raise InvalidInput("In channel=NAME, the name is 1 to 64 letters, digits, dots, dashes and underscores.")
    query = "&".join(pair for name, pair in url.parameters if name != "channel")
    try:
        given = conninfo_to_dict(location.partition("?")[0] + (f"?{query}" if query else ""))
    except (psycopg.Error, UnicodeError):  # libpq quotes the part that it cannot read, which may be the password
        raise InvalidInput("PostgreSQL cannot read that URL. Check its parameters, and write % as %25.") from None
    timeout = {"connect_timeout": seconds} if (seconds := os.environ.get("PGCONNECT_TIMEOUT")) else {}
    return channel, _DEFAULTS | timeout | given | {"client_encoding": "utf8"}  # SQL_ASCII would give text as bytes
