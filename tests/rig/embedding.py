"""The real embedding model on a scratch machine, and the servers that hold it."""

import os

from afterword import config
from afterword.home import Home
from afterword.recall import asking, models, semantic

MODEL = config.Settings().recall.model


def use_model(machine):
    models.locate(MODEL, download=True)
    machine.env |= {"AFTERWORD_RECALL_MODEL": MODEL, "HF_HOME": os.environ["HF_HOME"], "HF_HUB_OFFLINE": "1"}
    return MODEL


def is_warm(machine):
    """Whether a server answers hooks."""
    request = {"job": "related", "texts": [], "limit": 1, "folder": str(machine.project), "project": ""}
    return asking.ask(Home(machine.home), request | {"model": machine.env["AFTERWORD_RECALL_MODEL"]}) is not None


def is_embedded(machine):
    """Asked without the model, so that asking embeds nothing."""
    with machine.memory() as memory:
        memory.workspace.settings.recall.model = machine.env["AFTERWORD_RECALL_MODEL"]
        return "every record is embedded" in semantic.describe(memory.workspace)
