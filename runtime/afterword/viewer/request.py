"""One request: the project that it is about, the addresses that it links to, and its page."""

import re
import secrets
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from afterword import Record, rendering
from afterword.errors import InvalidInput
from afterword.facade import inbox
from afterword.facade.projects import ChosenProject, Project
from afterword.memory import Memory
from afterword.sessions import consent
from afterword.viewer import wording
from afterword.workspace import Workspace

PAGE = 50
_KEPT_NOTICES = 100


class Notice(NamedTuple):
    text: str
    changeset: str | None = None  # which the notice offers to undo
    failed: bool = False


class Site:
    """What lasts for a run of the viewer. `workspace` is the project that it was started in."""

    def __init__(self, workspace: Workspace, token: str) -> None:
        self.workspace, self.token = workspace, token
        self.notices: OrderedDict[str, Notice] = OrderedDict()
        self.templates = rendering.environment(workspace.home.path).overlay(finalize=wording.unhidden)
        self.templates.filters = self.templates.filters | wording.FILTERS


class PageRequest:
    def __init__(self, site: Site, http: Request, form: Mapping[str, str]) -> None:
        self.site, self.http, self.form = site, http, form
        self.query = http.query_params
        self.is_person = not consent.in_agent_shell()
        self.project_id = self.query.get("project") or site.workspace.project
        self.chosen = ChosenProject(site.workspace, self.project_id, agent="viewer")

    @property
    def id(self) -> str:
        return str(self.http.path_params["id"])

    @property
    def projects(self) -> dict[str, Project]:
        return self.chosen.projects

    @property
    def project(self) -> Project:
        return self.chosen.project

    @property
    def folder(self) -> Path | None:
        return self.chosen.folder

    @property
    def workspace(self) -> Workspace:
        return self.chosen.workspace

    @property
    def memory(self) -> Memory:
        return self.chosen.memory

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
        return PAGE + 1, (self.page_number - 1) * PAGE

    def url(self, path: str, **query: object) -> str:
        """An empty `project`, which is the user's scope, means the one being looked at."""
        project = query.pop("project", "") or self.project_id
        query |= {"project": project if project != self.site.workspace.project else "", "token": self.site.token}
        return f"{quote(path)}?{urlencode({name: value for name, value in query.items() if value}, doseq=True)}"

    def again(self, **changed: object) -> str:
        """This page's address, with some of its query changed."""
        kept = {name: self.query.getlist(name) for name in self.query if name not in ("said", "project", "path")}
        return self.url(self.http.url.path, **(kept | changed))

    def page(self, template: str, /, status: int = 200, **values: Any) -> Response:
        waiting = inbox.waiting(self.chosen)
        frame = {
            "menu": self.chosen.choices(),
            "notice": self.site.notices.pop(self.query.get("said", ""), None),
            "inbox_count": len(waiting.proposed) + len(waiting.conflicts) + len(waiting.branches),
        }
        return self.bare_page(template, status, **frame | values)

    def bare_page(self, template: str, /, status: int, **values: Any) -> Response:
        """Reads nothing from the store by itself, so it can also say that the store is broken."""
        shown = values if self.is_person else _screened(values)
        common = {
            "request": self,
            "url": self.url,
            "theme": self.http.cookies.get("afterword-theme", ""),
            "PAGE": PAGE,
        }
        return HTMLResponse(self.site.templates.get_template(f"viewer/{template}.html").render(common | shown), status)

    def tell(self, notice: Notice, path: str = "") -> Response:
        """Go back to where the form was, and say what happened. The words stay here, so a link cannot forge them."""
        key, back = secrets.token_hex(4), self.form.get("back", "")
        self.site.notices[key] = notice
        if len(self.site.notices) > _KEPT_NOTICES:
            self.site.notices.popitem(last=False)
        path = path or (back if re.fullmatch(r"(/[\w:.-]+)+|/", back) else "/inbox")
        return RedirectResponse(self.url(path, said=key), 303)


def _screened(value: Any) -> Any:
    """Every record on its way to a template passes here, so that no page can forget to."""
    if isinstance(value, Record):
        return consent.screened(value)
    if isinstance(value, dict):
        return type(value)({name: _screened(item) for name, item in value.items()})
    if isinstance(value, tuple | list):
        return getattr(value, "_make", list)(map(_screened, value))
    return value
