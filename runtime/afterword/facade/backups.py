from afterword.backup import make, restore

__all__ = ["make", "restore"]
