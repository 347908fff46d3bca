"""The real embedding model on a scratch machine, and the servers that hold it."""

import os

from afterword import config, servers
from afterword.hooks import entry
from afterword.index import maintenance, models

MODEL = config.Settings().recall.model


def use_model(machine):
    models.locate(MODEL, download=True)
    machine.env |= {"AFTERWORD_RECALL_MODEL": MODEL, "HF_HOME": os.environ["HF_HOME"], "HF_HUB_OFFLINE": "1"}
    return MODEL


def is_warm(machine):
    """Whether a server answers hooks."""
    return bool(servers.first_answer(machine.home, entry.encode("claude-code", 0, {}, b"{}"), 1.0))


def is_embedded(machine):
    """Asked without the model, so that asking embeds nothing."""
    with machine.memory() as memory:
        memory.workspace.settings.recall.model = machine.env["AFTERWORD_RECALL_MODEL"]
        return "every record is embedded" in maintenance.describe(memory.workspace)
