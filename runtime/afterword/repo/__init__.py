"""A checkout and what git knows about it: branches, renames and fingerprints of code."""
