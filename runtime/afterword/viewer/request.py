"""One request: the project that it is about, the addresses that it links to, and its page."""

import os
import re
import secrets
import shlex
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, quote, urlencode

from markupsafe import Markup, escape
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from afterword import Record, rendering
from afterword.api import Memory
from afterword.browse import details, inbox
from afterword.browse.chosen_project import ChosenProject
from afterword.errors import AfterwordError, InvalidInput
from afterword.refresh import refresh
from afterword.scope import location
from afterword.sessions import consent
from afterword.store import changes
from afterword.viewer import wording
from afterword.workspace import Workspace

_SECONDS = 30  # for which an edit that is not committed may go unnoticed, outside the inbox itself


class InboxCounter:
    """Finding deleted branches and stale facts reads files and runs git, so it is not done again for each page."""

    def __init__(self) -> None:
        self._looked: dict[str, tuple[object, float, int]] = {}  # by project: at what, when, and the stale facts

    def look(self, chosen: ChosenProject) -> tuple[list[Record], int | None]:
        """Follow the branches, look for stale facts, and return what `inbox.stale` does."""
        refresh(chosen.workspace, "list")
        revision = _revision(chosen)
        stale, unchecked_before = inbox.stale(chosen, None)
        self._looked[chosen.id] = revision, time.monotonic(), len(stale)
        return stale, unchecked_before

    def count(self, chosen: ChosenProject) -> int:
        revision, at, _ = self._looked.get(chosen.id, (None, 0.0, 0))
        if revision != _revision(chosen) or time.monotonic() > at + _SECONDS:
            self.look(chosen)
        _, _, stale = self._looked[chosen.id]
        return sum(inbox.waiting(chosen).counts.values()) + stale


def _revision(chosen: ChosenProject) -> object:
    """Return a value that differs after any write to the store, and after a commit or a checkout."""
    return changes.last(chosen.workspace.db), chosen.workspace.checkout.head()


PAGE = 50
_KEPT = 100  # notices, and answers to forms
_OF_ONE_VISIT = ("said", "project", "path", "token")  # in a query


class Notice(NamedTuple):
    text: str
    changeset: str | None = None  # which the notice offers to undo
    failed: bool = False
    close: Sequence[Record] = ()  # facts that a new one may have made wrong


class Site:
    """What lasts for a run of the viewer. `workspace` is the project that it was started in."""

    def __init__(self, workspace: Workspace, token: str) -> None:
        self.workspace, self.token = workspace, token
        self.notices: OrderedDict[str, Notice] = OrderedDict()
        self.answered: OrderedDict[str, str] = OrderedDict()  # where each form that was sent led to
        self.writing = threading.Lock()
        self.inbox = InboxCounter()
        self.templates = rendering.environment(workspace.home.path).overlay(finalize=wording.unhidden)
        self.templates.filters = self.templates.filters | wording.FILTERS


class PageRequest:
    def __init__(self, site: Site, http: Request, form: QueryParams) -> None:
        self.site, self.http, self.form = site, http, form
        self.query = http.query_params
        self.ticked = list(dict.fromkeys(form.getlist("id")))
        self.is_person = not consent.in_agent_shell()
        self.project_id = self.query.get("project") or site.workspace.project
        self.chosen = ChosenProject(site.workspace, self.project_id, agent="viewer")

    @property
    def id(self) -> str:
        return str(self.http.path_params["id"])

    @property
    def ids(self) -> list[str]:
        """The record in the address, or those that were ticked."""
        if "id" in self.http.path_params:
            return [self.id]
        ids = self.ticked or list(dict.fromkeys(self.query.getlist("id")))
        if not ids:
            raise InvalidInput("Tick at least one first.")
        return ids

    def about(self, ids: list[str]) -> "PageRequest":
        """Return this request as if only these had been ticked."""
        narrower = copy(self)
        narrower.ticked = ids
        return narrower

    @property
    def folder(self) -> Path | None:
        return self.chosen.folder

    @property
    def workspace(self) -> Workspace:
        return self.chosen.workspace

    @property
    def memory(self) -> Memory:
        return self.chosen.memory

    @cached_property
    def branch(self) -> str:
        """The branch that is checked out, or nothing on a trunk."""
        return location.branch(self.workspace)

    def require_unchanged(self) -> None:
        """Refuse a form if what its page showed has changed. Of a selection, only the ticked records count."""
        form, ticked = self.form, tuple(self.ticked)
        marks = [mark for mark in " ".join(form.getlist("shown")).split() if not ticked or mark.startswith(ticked)]
        inbox.require_unchanged(self.chosen, inbox.Shown(marks, form.get("branch"), form.get("deleted", "")))

    def number(self, name: str, default: int, most: int = 10**12) -> int:
        text = self.query.get(name) or str(default)
        if not (text.isascii() and text.isdecimal() and len(text) < 14 and 1 <= int(text) <= most):
            raise InvalidInput(f"{name} must be a whole number from 1 to {most}.")
        return int(text)

    @property
    def page_number(self) -> int:
        return self.number("page", 1, 10**6)

    @property
    def window(self) -> tuple[int, int]:
        """A limit and an offset. The one extra row shows whether there is another page."""
        return PAGE + 1, self.offset("page")

    def offset(self, name: str) -> int:
        """Return the offset of the page that this part of the query numbers."""
        return (self.number(name, 1, 10**6) - 1) * PAGE

    def url(self, path: str, /, **query: object) -> str:
        """Make an address. An empty `project`, which is the user's scope, means the one being looked at."""
        project = query.pop("project", "") or self.project_id
        query |= {"project": project if project != self.site.workspace.project else "", "token": self.site.token}
        return f"{quote(path)}?{urlencode({name: value for name, value in query.items() if value}, doseq=True)}"

    def again(self, **changed: object) -> str:
        """Return this page's address, with some of its query changed."""
        return self.url(self.http.url.path, **(self._lasting_query | changed))

    @property
    def _lasting_query(self) -> dict[str, Any]:
        return {name: self.query.getlist(name) for name in self.query if name not in _OF_ONE_VISIT}

    @property
    def here(self) -> str:
        """This page with its filters and page number, for a form to lead back to."""
        return f"{self.http.url.path}?{urlencode(self._lasting_query, doseq=True)}".removesuffix("?")

    @property
    def back(self) -> str:
        """The `here` of the page that the person came from, if it is one of ours."""
        back = self.form.get("back") or self.query.get("back", "")
        return back if re.fullmatch(r"(/[\w:.-]+)+|/", back.partition("?")[0]) else ""

    def url_of(self, place: str, **more: object) -> str:
        """Make the address of a page, given its `here`."""
        path, _, query = place.partition("?")
        kept: dict[str, Any] = {name: value for name, value in parse_qs(query).items() if name not in _OF_ONE_VISIT}
        return self.url(path, **(kept | more))

    def command(self, *words: str) -> str:
        """Write a command that acts on this project from the folder where the viewer was started, if one can."""
        if self.folder and os.path.samefile(self.folder, os.curdir):
            return shlex.join(["afterword", *words])
        return shlex.join(["afterword", *words, "--project", str(self.folder)]) if self.folder else ""

    def linked(self, message: str) -> Markup:
        """Turn a message into markup, with a link for each id that stands for a record or a changeset."""
        parts = re.split(r"(`[^`\n]+`|(?<![\w/-])[0-9a-f]{8}(?:[0-9a-f]{8})?(?![\w/-]))", wording.unhidden(message))
        return Markup().join(self._marked_up(part) if place % 2 else part for place, part in enumerate(parts))

    def _marked_up(self, part: str) -> Markup:
        if part.startswith("`"):
            return Markup("<code>{}</code>").format(part.strip("`"))
        address = self.address_of(part)
        return Markup('<a class="id" href="{}">{}</a>').format(address, part) if address else escape(part)

    def address_of(self, id: str) -> str:
        """Return the page of the record or the changeset that has this id, which may be in a briefing's brackets."""
        id = id.strip("[]").lower()
        try:
            found = details.with_id(self.workspace, id) if re.fullmatch("[0-9a-f]{6,}", id) else None
        except AfterwordError:  # a message may be that the store is broken
            found = None
        if found is None:
            return ""
        return self.url(f"/{'records' if isinstance(found, Record) else 'changes'}/{found.id}", project=found.project)

    def page(self, template: str, /, status: int = 200, **values: Any) -> Response:
        frame = {
            "menu": self.chosen.choices(),
            "notice": self.site.notices.get(self.query.get("said", "")),
            "inbox_count": self.site.inbox.count(self.chosen),
        }
        return self.bare_page(template, status, **frame | values)

    def bare_page(self, template: str, /, status: int, **values: Any) -> Response:
        """Render a page without reading the store, so that it can also say that the store is broken."""
        screened = values if self.is_person else _screened(values)
        common = {
            "request": self,
            "url": self.url,
            "theme": self.http.cookies.get("afterword-theme", ""),
            "PAGE": PAGE,
            "marks": inbox.marks,
            "load": secrets.token_hex(8),  # in each form, so that sending it twice can be told from asking twice
        }
        page = self.site.templates.get_template(f"viewer/{template}.html").render(common | screened)
        return HTMLResponse(wording.with_erasures(page), status)

    def tell(self, notice: Notice, place: str = "") -> Response:
        """Go back to where the form was, and say what happened. The words stay here, so a link cannot forge them."""
        key = secrets.token_hex(4)
        keep(self.site.notices, key, notice)
        return RedirectResponse(self.url_of(place or self.back or "/inbox", said=key), 303)


def keep(latest: OrderedDict[str, Any], key: str, value: object) -> None:
    """Add an entry, and drop the oldest if there are too many."""
    latest[key] = value
    if len(latest) > _KEPT:
        latest.popitem(last=False)


def _screened(value: Any) -> Any:
    """Withhold unapproved words from every record on its way to a template, so that no page can forget to."""
    if isinstance(value, Record):
        return consent.screened(value)
    if isinstance(value, dict):
        return type(value)({name: _screened(item) for name, item in value.items()})
    if isinstance(value, tuple | list):
        items = [_screened(item) for item in value]
        return value._make(items) if hasattr(value, "_make") else items  # a named tuple keeps its fields
    return value
