import pytest

from afterword.errors import InvalidInput
from afterword.sync import entries
from afterword.sync.entries import new_key, parse_key, seal, unseal
from afterword.sync.transports.base import ChannelError

KEY = new_key()


@pytest.mark.parametrize("data", [b"", b"a fact", bytes(range(256))])
def test_what_is_sealed_opens(data):
    assert unseal(KEY, "a", 1, seal(KEY, "a", 1, data)) == data


def test_a_blob_is_compressed_and_never_the_same_twice():
    blobs = {seal(KEY, "a", 1, b"a fact " * 1000) for _ in range(2)}
    assert len(blobs) == 2
    assert all(len(blob) < 200 and b"fact" not in blob for blob in blobs)


@pytest.mark.parametrize(("other_key", "device", "number"), [(1, "a1", 1), (0, "b", 1), (0, "a1", 2), (0, "a", 11)])
def test_a_blob_opens_only_with_its_key_and_in_its_place(other_key, device, number):
    with pytest.raises(ChannelError, match="out of order or sealed with another key"):
        unseal(new_key() if other_key else KEY, device, number, seal(KEY, "a1", 1, b"a fact"))


def test_any_cut_or_changed_byte_is_noticed():
    blob = seal(KEY, "a", 1, b"a fact")
    for at in range(len(blob)):
        for damaged in (blob[:at], blob[:at] + bytes([blob[at] ^ 1]) + blob[at + 1 :], blob + bytes(at + 1)):
            with pytest.raises(ChannelError, match="damaged, half copied"):
                unseal(KEY, "a", 1, damaged)


def test_unpacking_is_bounded(monkeypatch):
    fits, too_big = seal(KEY, "a", 1, bytes(1000)), seal(KEY, "a", 1, bytes(1001))
    monkeypatch.setattr(entries, "DATA_LIMIT", 1000)
    assert unseal(KEY, "a", 1, fits) == bytes(1000)
    with pytest.raises(ChannelError, match="unpacks to over"):
        unseal(KEY, "a", 1, too_big)
    with pytest.raises(InvalidInput):
        seal(KEY, "a", 1, bytes(1001))


def test_a_key_survives_an_editor():
    assert KEY.isascii() and KEY.isprintable()
    assert parse_key(f"\ufeff  {KEY[:30]}\r\n{KEY[30:].upper()} \r\n") == KEY


def test_a_mistyped_key_is_refused_without_being_quoted():
    slips = [KEY[:at] + ("b" if KEY[at] == "a" else "a") + KEY[at + 1 :] for at in range(len(KEY))]
    for text in ("", KEY[:-1], KEY + "a", KEY[:-1] + "é", *slips):
        with pytest.raises(InvalidInput) as failure:
            parse_key(text)
        assert KEY[20:30] not in str(failure.value)
