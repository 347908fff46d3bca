"""Short hashes for ids and fingerprints. Stores hold them, so they may never change."""

from _blake2 import blake2b  # the one that `hashlib` gives, without the cost of loading OpenSSL


def short_hash(text: str, size: int) -> str:
    """Hash a text to `size` bytes, in hexadecimal."""
    return blake2b(text.encode(), digest_size=size).hexdigest()


def name_digest(name: str) -> str:
    """Return what is stored in place of a file's name, since a name may hold a person's words."""
    return short_hash(ascii(name), 10)


def remote_digest(remote: str) -> str:
    """Return what an audience has in place of a repository's remote, which an export should not name."""
    return short_hash(ascii(remote), 6)
