"""Looking after the indexes and the embedding model. With no model, nothing here loads numpy."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Literal

from afterword import clock, config, servers, system
from afterword.errors import AfterwordError, NotFound
from afterword.home import Home
from afterword.index import meaning, models, progress
from afterword.sessions import activity
from afterword.store import keywords, records
from afterword.store.database import Database
from afterword.text import languages
from afterword.workspace import Workspace

SWITCH = f"afterword config recall.model {models.MULTILINGUAL}"
_UNUSED_DAYS = 30
_SAMPLED = 60
_WORTH_STORING = 64

State = Literal["ok", "no model", "bad model", "damaged", "behind"]


def reindex(workspace: Workspace) -> str:
    """Rebuild the keyword index, then embed every record. If the model cannot be fetched, it returns the reason."""
    home, name = workspace.home, workspace.settings.recall.model
    with system.Lock(home.maintenance_lock):
        keywords.rebuild(workspace.db)
        if models.is_off(name):
            return ""
        try:
            models.locate(name, download=True)
        except NotFound as error:
            home.log(f"Search is by keywords only. {error}")
            return str(error)
        meaning.here(workspace.db, name, retry=True).complete(compact=True)
    return ""


def upkeep(workspace: Workspace) -> None:
    """Embed what is pending and tidy the vectors. It never downloads. The caller holds the maintenance lock."""
    name = workspace.settings.recall.model
    if not models.is_off(name) and not _absence(name):
        meaning.ask(workspace.db, name, meaning.IN_THE_BACKGROUND, "complete", False)
    if progress.root(workspace.home).is_dir():
        progress.drop_unused(workspace.db, time.time() - _UNUSED_DAYS * clock.DAY)


def keep_up(workspace: Workspace) -> None:
    """Before a write, store the vectors that each search would otherwise make again, if no server is there to do so."""
    db, name, most = workspace.db, workspace.settings.recall.model, meaning.FOR_A_SEARCH.backlog
    if models.is_off(name) or servers.listed(db.home.path):
        return
    if _WORTH_STORING < progress.pending(db, name, most + 1) <= most:
        with suppress(AfterwordError):  # `status` says why
            meaning.here(db, name).keep_up()


def erase(db: Database, docs: Sequence[int]) -> None:
    """Erase these records' vectors. It is the last step of a purge, once they have left the store."""
    from afterword.privacy import purge

    if docs and progress.root(db.home).is_dir():
        from afterword.index import embeddings

        embeddings.erase(db, docs)
    purge.mark_finished(db)


def describe(workspace: Workspace) -> str:
    """Say in one line how search works here. It loads no model."""
    db, name = workspace.db, workspace.settings.recall.model
    if models.is_off(name):
        return "keywords only, because recall.model is none"
    if absence := _absence(name):
        return f"keywords only. {absence}"
    pending = progress.pending(db, name)
    waiting = {0: "every record is embedded", 1: "1 record awaits embedding"}
    how = name if find_spec("numkong") else f"{name}, slower without numkong"
    return f"keywords and meaning ({how}); {waiting.get(pending, f'{pending:,} records await embedding')}"


def check(workspace: Workspace) -> tuple[State, str]:
    """Return the state of search and a sentence about it, for `doctor`. It downloads nothing."""
    name = workspace.settings.recall.model
    if models.is_off(name):
        return "ok", describe(workspace)
    if _absence(name):
        return "no model", describe(workspace)
    try:
        embeddings = meaning.here(workspace.db, name, retry=True)
    except AfterwordError as error:
        return "bad model", f"keywords only. {error}"
    try:
        embeddings.check()
    except AfterwordError as error:
        return "damaged", str(error)
    return "behind" if progress.pending(workspace.db, name, 1) else "ok", describe(workspace)


def advice(workspace: Workspace) -> str:
    """Say so if much of memory, or of what is asked, is not in English and the model reads nothing else."""
    db = workspace.db
    if workspace.settings.recall.model != config.Settings().recall.model or models.missing_library():
        return ""
    facts = [record.text for record in records.current(db, workspace.project, "fact", limit=_SAMPLED)]
    prompts = activity.prompts(db, workspace.project, _SAMPLED)
    for name, texts in (("Much of this project's memory is", facts), ("Many of this project's prompts are", prompts)):
        spoken = [languages.language(text) for text in texts if not languages.is_small_talk(text)]
        if spoken and sum(one != languages.ENGLISH for one in spoken) >= max(2, len(spoken) / 3):
            return f"{name} not in English, which the default model does not read."
    return ""


def fetch_model(home: Home) -> None:
    """Download the model if it is not on the disk, with a progress bar. Raises NotFound if it cannot be had."""
    name = config.load(home.config).recall.model
    if models.is_off(name):
        return
    if missing := models.missing_library():
        print(f"Search is by keywords only: {missing} `afterword doctor` says what to do.", file=sys.stderr)
    else:
        models.locate(name, download=True)


def _absence(name: str) -> str:
    """Say why a model is not ready to load, or return nothing if it is."""
    try:
        models.locate(name, download=False)
    except AfterwordError as error:
        return f"{error} `afterword reindex` fetches it." if models.can_be_downloaded(name) else str(error)
    return ""
