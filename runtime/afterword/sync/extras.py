"""What a sync needs beyond the base install is fetched when first used."""

from afterword.bootstrap.extras import require

__all__ = ["require"]
