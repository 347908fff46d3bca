"""Short hashes for ids and fingerprints. Stores hold them, so they may never change."""

from hashlib import blake2b


def short_hash(text: str, size: int) -> str:
    """`size` bytes, in hexadecimal."""
    return blake2b(text.encode(), digest_size=size).hexdigest()
