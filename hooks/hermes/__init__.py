"""Afterword for Hermes, which loads this folder twice: as its memory provider, and as a plugin."""

from importlib import import_module
from typing import Any

from hermes_cli.config import load_config
from hermes_cli.plugins import PluginContext
from plugins.memory import load_memory_provider

from .provider import Afterword


def register(ctx: Any) -> None:
    if not isinstance(ctx, PluginContext):
        ctx.register_memory_provider(Afterword())
    elif (load_config().get("memory") or {}).get("provider") == Afterword.name:
        # Each loading has modules of its own, and the hooks must be those that know the providers.
        package = type(load_memory_provider(Afterword.name)).__module__.rpartition(".")[0]
        import_module(f"{package}.plugin").register(ctx)
