from afterword.cli.import_export import offer

__all__ = ["offer"]
