"""Erasing for good, and the backups that must not bring it back."""
