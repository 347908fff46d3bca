"""Reading a channel's location. No error here quotes one, since it may hold a password."""

import os
import re
from dataclasses import dataclass
from urllib.parse import unquote

from afterword.errors import InvalidInput

GIT = "git+"
POSTGRES = ("postgresql://", "postgres://")
_FORMS = "A location is a folder, git+URL or postgresql://HOST/DATABASE."
_URL = re.compile(r"((?:[\w+.-]+::)?[\w+.-]+://)(?:([^/?]*)@)?([^?]*)(?:\?(.*))?", re.DOTALL)
_HARMLESS_PARAMETERS = {"channel", "dbname", "host", "port", "sslmode", "user"}


@dataclass(frozen=True, repr=False)
class Url:
    scheme: str  # with its "://"
    login: str
    place: str
    query: str

    @classmethod
    def parse(cls, text: str) -> "Url | None":
        match = _URL.fullmatch(text)
        return cls(*match.groups("")) if match else None

    @property
    def user(self) -> str:
        return self.login.partition(":")[0]

    @property
    def password(self) -> str:
        return self.login.partition(":")[2]

    @property
    def parameters(self) -> list[tuple[str, str]]:
        """Each one's decoded name, and the whole of it as written."""
        return [(unquote(pair.partition("=")[0]), pair) for pair in self.query.split("&") if pair]

    @property
    def is_ssh(self) -> bool:
        return "ssh" in self.scheme

    @property
    def is_web(self) -> bool:
        return self.scheme in ("http://", "https://", "ftp://", "ftps://")

    @property
    def is_ambiguous(self) -> bool:
        """Whether a password with a / or ? in it may have spilled into the rest."""
        if self.scheme.endswith("file://"):
            return False
        return bool(re.search(r":(?!\d+/).*@" if self.is_ssh else "@", f"{self.place}?{self.query}"))


def normalized(location: str) -> str:
    """The form to store, which means the same from any working folder. It keeps its password."""
    location = location.strip()
    if not location or re.search(r"[\x00-\x1f\x7f]", location):
        raise InvalidInput(_FORMS)
    if location.removeprefix(GIT).startswith("-"):
        raise InvalidInput("A location cannot start with a dash. For a folder of that name, put ./ before it.")
    if location.startswith(GIT):
        return GIT + _git_remote(location.removeprefix(GIT))
    url = Url.parse(location)
    if url and location.startswith(POSTGRES):
        _refuse_if(url.is_ambiguous or "@" in url.login)
        return location
    if re.match(r"[\w+.-]+:[:/]|[\w.-]+(:[^/]*)?@[\w.-]+[:/]|[^/]*\bpassword\s*=", location):
        raise InvalidInput(f"That kind of location is not known. {_FORMS}")
    return _absolute(location)


def shown(location: str) -> str:
    """Without any password or token, even if the location is not a valid one."""
    url = Url.parse(location.strip())
    if not url:
        return re.sub(r"^((?:git\+)?[^/:]*):[^/]*@", r"\1@", re.sub(r"(password\s*=).*", r"\1...", location))
    if url.is_ambiguous:
        return f"{url.scheme}..."
    is_postgres = url.scheme in POSTGRES
    user = f"{url.user}@" if url.user and (is_postgres or url.is_ssh) else ""  # on the web, it may be a token
    query = "&".join(pair for name, pair in url.parameters if is_postgres and name in _HARMLESS_PARAMETERS)
    return f"{url.scheme}{user}{url.place}{'?' if query else ''}{query}"


def scrubbed(message: str, location: str) -> str:
    """Another program's words about a location, on one line and without its secrets."""
    if url := Url.parse(location):
        secrets = [url.password, "" if url.scheme in POSTGRES or url.is_ssh else url.user]
        secrets += [pair.partition("=")[2] for name, pair in url.parameters if re.search("password|secret|key$", name)]
        for secret in sorted(filter(None, {*secrets, *map(unquote, secrets)}), key=len, reverse=True):
            message = message.replace(secret, "...")
    return " ".join(message.split())[:400]


def _git_remote(remote: str) -> str:
    if not remote:
        raise InvalidInput(_FORMS)
    if re.match(r"(?i)(ext|fd):[:/]", remote):
        raise InvalidInput("A git location cannot use ext:: or fd::, which name a command or a pipe.")
    if url := Url.parse(remote):
        _refuse_if(url.is_ambiguous)
        if url.query:
            raise InvalidInput("A git URL cannot have a ? part. Give a token as in https://USER:TOKEN@HOST/PATH.")
        if url.password and not url.is_web:
            raise InvalidInput("That kind of git URL cannot carry a password. Use an ssh key, or https.")
        if re.search(r"(?i)%0[0ad]", url.login):
            raise InvalidInput("A git user name or password cannot hold a line break.")
        host = unquote(url.place)
        is_option = host.startswith(("-", "[-")) or (url.is_ssh and unquote(url.login).startswith("-"))
    elif re.match(r"[^/]*:", remote):  # as git tells HOST:PATH from a path
        if re.match(r"[^/:@]*:[^/]*@[^/]*:", remote):
            raise InvalidInput("That kind of git URL cannot carry a password. Use an ssh key, or https.")
        is_option = bool(re.match(r"[^/]*[@:\[]-", remote))
    else:
        return _absolute(remote)
    if is_option:
        raise InvalidInput("A git host, user or path cannot start with a dash.")
    return remote


def _refuse_if(is_ambiguous: bool) -> None:
    if is_ambiguous:
        raise InvalidInput("It is unclear where the password ends. In a value, write @ as %40, / as %2F and ? as %3F.")


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
