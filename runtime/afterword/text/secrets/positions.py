"""Finds secrets that are known by where they stand: in a URL, a command's arguments, a login or a key file."""

import re
from collections.abc import Iterator

from afterword.text.secrets import CODE_HINTS, Span

_ARGUMENTS = r"(?:[^\n|;&]|\\\n){0,200}? "
_WORD = r"[^\s:'\"]{1,100}+"
_STRING = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[\w.$]{1,40}+)"""
_USER = r"(?:-u|--user|--proxy-user|--auth|-a)[ =]?"
_IN_COMMAND, _IN_LOGIN = "a password in a command", "a password in a login"
# The hints of which one must occur (+ joins its parts), what comes before the password, whether a plain word
# counts, and what to call it.
FORMS: tuple[tuple[tuple[str, ...], str, bool, str], ...] = (
    (("mysql", "mariadb"), rf"\b(?:mysql|mariadb)[\w-]{{0,8}}(?= ){_ARGUMENTS}-p(?=\S)", True, _IN_COMMAND),
    (("mysqladmin",), rf"\bmysqladmin(?= ){_ARGUMENTS}password ", True, _IN_COMMAND),
    (
        ("login+-p",),
        rf"\b(?:docker|podman|buildah|skopeo|nerdctl|oras|crane|registry|az|cf|oc) login{_ARGUMENTS}-p[ =]?",
        True,
        _IN_COMMAND,
    ),
    (("login+ -p",), rf"\blogin(?= ){_ARGUMENTS}-p (?![\d.:]++(?:\s|$))", False, _IN_COMMAND),
    (("sshpass",), r"\bsshpass -p ?", True, _IN_COMMAND),
    (("mongo",), rf"\bmongo(?:sh|dump|restore|export|import)?(?= ){_ARGUMENTS}-p ?", True, _IN_COMMAND),
    (("redis", "valkey"), rf"\b(?:redis|valkey)-(?:cli|benchmark){_ARGUMENTS}(?:-a|(?i:auth)) ", True, _IN_COMMAND),
    (
        ("sqlcmd", "bcp ", "mosquitto", "ipmitool", "zip "),
        rf"\b(?:sqlcmd|bcp|mosquitto_[ps]ub|ipmitool|(?:un)?zip)(?= ){_ARGUMENTS}-P ?",
        True,
        _IN_COMMAND,
    ),
    (("ldap",), rf"\bldap[a-z]{{3,8}}(?= ){_ARGUMENTS}-w ?", True, _IN_COMMAND),
    (("7z", "rar "), rf"\b(?:7z[az]?|(?:un)?rar)(?= ){_ARGUMENTS}-h?p(?=\S)", True, _IN_COMMAND),
    (("openssl",), rf"\bopenssl(?= ){_ARGUMENTS}-[kK] ", True, _IN_COMMAND),
    (("pass:",), r"-pass(?:in|out|word)? ['\"]?pass:", True, _IN_COMMAND),
    (("ssh-keygen",), rf"\bssh-keygen{_ARGUMENTS}-[NP] ", True, _IN_COMMAND),
    (
        ("curl+ -u", "curl+-user", "http + -a", "http +-auth"),
        rf"\b(?:curl|http)(?= ){_ARGUMENTS}{_USER}['\"]?[^\s:'\"]{{0,100}}+:",
        True,
        _IN_COMMAND,
    ),
    (
        ("curl+ -u", "curl+-user"),
        rf"\bcurl(?= ){_ARGUMENTS}{_USER}['\"]?(?=\w{{16,200}}+:(?:['\"\s]|[xX]\b|api_token|$))",
        False,
        _IN_COMMAND,
    ),
    (("smb",), rf"\bsmb[a-z]{{3,8}}(?= ){_ARGUMENTS}-U ?[^\s%]{{1,100}}+%", True, _IN_COMMAND),
    (
        ("htpasswd",),
        rf"\bhtpasswd(?: -[a-zA-Z]{{1,6}}){{1,4}}(?: [^\s|>]{{0,100}}[./]{_WORD})? {_WORD} (?=\S++(?:$|\s++\W))",
        True,
        _IN_COMMAND,
    ),
    (
        ("rabbitmqctl", "wpa_pass", "net user"),
        rf"\b(?:rabbitmqctl (?:add_user|change_password)|wpa_passphrase|net user) {_STRING} ",
        False,
        _IN_COMMAND,
    ),
    (("chpasswd",), rf"\becho ['\"]?{_WORD}:(?=[^\n|]{{1,200}}+\| ?(?:sudo )?chpasswd)", True, _IN_COMMAND),
    (
        ("-stdin", "sudo -s", "--with-token"),
        r"\b(?:echo|printf)(?: -n)? (?=[^\n|]{1,200}+\|[^\n|]{0,200}?(?:-stdin|sudo -S|--with-token))",
        True,
        _IN_COMMAND,
    ),
    (
        ("securestring",),
        r"(?i)ConvertTo-SecureString (?:-String |-AsPlainText |-Force ){0,3}(?=['\"])",
        True,
        _IN_COMMAND,
    ),
    ((" -u + -p",), r" -[uU] [^\s:]{1,100}+ -[pP] ?(?![\d.:]++(?:\s|$|/))", False, _IN_COMMAND),
    (("vault login",), r"\bvault login ", False, _IN_COMMAND),
    (("auth ",), r"(?m)(?:^|> )AUTH (?:[a-z]{1,20} )?", False, _IN_COMMAND),
    (("identified",), r"(?i)\bidentified (?:with \w{1,40} )?by (?=['\"])", True, "a password in SQL"),
    (("identified",), r"\bIDENTIFIED BY ", False, "a password in SQL"),
    (
        ("machine +login +password ", "default+login +password "),
        r"\b(?:machine \S{1,200}+|default)\s{1,20}+login \S{1,200}+\s{1,20}+password ",
        True,
        _IN_LOGIN,
    ),
    (
        (":*:", ":5432:", ":6432:", ":5433:"),
        r"(?<![^\s'\"`])[\w.*-]{1,200}+:(?:\d{4,5}|\*):[\w*-]{1,64}+:[\w*@.-]{1,64}+:",
        True,
        _IN_LOGIN,
    ),
    (
        ("auth+(+,", "credential+(+,", "login(+,"),
        rf"(?:[aA]uth|Credentials?|[aA]uthentication|\blogin)(?: ?= ?)?\({_STRING}, ?(?=['\"])",
        False,
        _IN_LOGIN,
    ),
    (
        ("login+:", "login+/", "log in+:", "log in+/", "cred+:", "cred+/", "basic+auth", "/pass"),
        r"(?i)(?:log ?in|credentials?|creds|basic[ _]auth|user(?:name)?/pass(?:word)?)"
        r"(?: (?:for|to|on)(?: [\w.-]{1,30}){1,3}?)?"
        r"(?:\*{0,2}[:=]\*{0,2} ?| (?:is|are|with|as) | )"
        r"[`'\"]?(?!\d{4}-)[\w.@-]{2,60}+`?(?: / |:(?!//)|/(?=[^\s/]*+(?<=[\d!])))",
        False,
        _IN_LOGIN,
    ),
    (("connect+(+,", "pdo("), rf"(?i)(?:connect(?:ion)?|pdo)\((?:{_STRING}, ?){{2}}(?=['\"])", False, _IN_LOGIN),
    (
        ("admin:", "admin /", "admin |", "admin',", 'admin",'),
        r"""(?<![\w/.-])admin(?::| [/|] |["'], ?(?=["']))(?=\S{0,40}?(?:\d\d|[!#]))(?!\S{0,40}?\w@\w++\.)""",
        False,
        _IN_LOGIN,
    ),
    (("@+ / ",), r"@[\w-]{1,60}+(?:\.[a-z]{2,20}){1,3}`? / ", False, _IN_LOGIN),
    ((" -u +,",), r" -u [a-z][\w.@-]{0,60}+,", False, _IN_COMMAND),
)
_ORACLE = r"(?:sqlplus(?: -\w{1,8})?|expdp|impdp|oracle:thin:) ?\w{1,64}+/(\S{1,200})@"
_STARTS = r"(?<![^\s'\"=`(])"
# Logins with no plain scheme, each with its hint: Go's `user:X@tcp(host)`, `user:X@host:5432`, `user:X@host/path`,
# Oracle's `user/X@host`, and URLs that are escaped for JSON or for a query.
_ADDRESSES = (
    (":", _STARTS + r"[\w.-]{1,64}+:(?!//)(\S{1,200}?)@(?:tcp\(|unix\(|[\w.-]{1,100}+:\d{2,5}\b)"),
    (
        ":",
        _STARTS + r"(?!mailto|sips?:|xmpp|acct|npm:|user:)[a-z][\w.-]{1,64}+:(?![/\\])"
        r"((?=[^\s:@]{0,60}\d)[^\s:]{1,120}?)@[a-z][\w-]*+\.[\w.-]++/",
    ),
    *((hint, _ORACLE) for hint in ("sqlplus", "pdp ", "oracle:")),
    (":\\/\\/", r":\\/\\/[\w.-]{0,64}+:([^\s\"]{1,200})@"),
    ("%3a%2f%2f", r"(?i)%3A%2F%2F[\w.-]{0,64}+%3A([^\s&]{1,200}?)%40"),
)
_CODE = r"(?=[a-z-]{0,12}\d)(?!\d{4}-\d\d-|(?:sha|utf|base)\d)(?:[a-z0-9]{4,6}(?:-[a-z0-9]{4,6}){1,7}|\d{4,12})\b"
_CODES = (
    rf"(?i)(?:{'|'.join(CODE_HINTS)})s?(?: (?:for|to|of|from|on) [^\n\d.:=]{{1,30}}?)? ?"
    rf"(?:\**[:=]\**|\b(?:is|are)\b:?)[\s`'\"-]{{0,9}}({_CODE}(?>(?:[\s,`'\"-]{{1,9}}{_CODE})*))"
)
_PEM = (
    r"(?s)-----BEGIN (?![A-Z0-9 ]{0,30}(?:PUBLIC|CERTIFICATE|SIGNATURE|SIGNED))[A-Z0-9 ]{1,40}-----"
    r"(?=(?:(?!-----).){0,300}?[A-Za-z0-9+/]{16})(?:(?>(?:(?!-----).)*)-----END [A-Z0-9 ]{1,40}-----"
    r"|(?>(?:(?>(?:\s|\\[nr]){0,20})(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))+))"
)


def find(text: str, lowered: str) -> Iterator[Span]:
    if "-----begin" in lowered:
        yield from ((*found.span(), "a private key") for found in re.finditer(_PEM, text))
    if "private-lines" in lowered:
        keys = re.finditer(r"Private-Lines: \d{1,3}\s{1,2}((?>(?:[A-Za-z0-9+/=]++(?:\r?\n|$))+))", text)
        yield from ((found.start(1), found.start(1) + len(found[1].rstrip()), "a private key") for found in keys)
    if "@" in text or "%40" in text:
        yield from _in_urls(text)
        yield from _in_addresses(text, lowered)
    if any(hint in lowered for hint in CODE_HINTS):
        yield from ((*found.span(1), "a code") for found in re.finditer(_CODES, text))
    if "cookie" in lowered:
        yield from in_cookies(text)
    for hints, lead, word_counts, kind in FORMS:
        if any(all(part in lowered for part in hint.split("+")) for hint in hints):
            yield from _after(text, lead, word_counts, kind)


def _after(text: str, lead: str, word_counts: bool, kind: str) -> Iterator[Span]:
    at = 0
    while found := re.compile(lead).search(text, at):
        from afterword.text.secrets.values import secret_at

        at = found.end()
        # The password may be the end of a longer quoted argument, as in -u 'admin:open sesame'.
        opened = re.search(r"""['"][^\s'"]*:$""", found[0][-120:])
        end = text.find(opened[0][0], at, at + 200) if opened and word_counts else -1
        if end > at and secret_at(f"'{text[at:end]}'", 0, "password", "literal"):
            yield at, end, kind
        elif value := secret_at(text, at, "password", "literal" if word_counts else "loose"):
            yield value.start, value.end, kind
            at = value.end


def _in_urls(text: str) -> Iterator[Span]:
    """Find the passwords in URLs.

    A user's name may have an @ in it, and a password any character, so the host follows the last likely @.
    """
    for url in re.finditer(r"://(?>(?:(?!://)\S)+)", text) if "://" in text else ():
        start, rest = url.start() + 3, re.split(r"""["'`]\W|[?&][\w-]{1,40}=(?=[^@]*+@?[^@/:]*+$)""", url[0][3:2000])[0]
        login = re.match(r"(.*[^/])@[\w\[${<%/]", rest) or re.match(r"([^/]*)@[\w\[${<%/]", url[0][3:2000])
        if not login:
            continue
        from afterword.text.secrets.values import is_secret

        user, colon, password = login[1].partition(":")
        if re.search(r"[/?#\[]", user) or re.match(r"(?:\d{1,5}|\$\w+|\$?\{[^}]*\}+|<\w+>|[A-Z_]+)/", password):
            continue  # the colon is in the path, or before a port
        if password != "x-oauth-basic" and is_secret(password[:200], "password", "literal", True):
            yield start + len(user + colon), start + login.end(1), "a password in a URL"
        elif len(user) >= 20 and "@" not in user and is_secret(user[:200], "key", "literal", True):
            yield start, start + len(user), "a token in a URL"


def _in_addresses(text: str, lowered: str) -> Iterator[Span]:
    for found in (found for hint, form in _ADDRESSES if hint in lowered for found in re.finditer(form, text)):
        from afterword.text.secrets.values import is_secret

        if "://" not in found[1] and is_secret(found[1], "password", "literal", True):
            yield *found.span(1), _IN_LOGIN


def in_cookies(text: str) -> Iterator[Span]:
    """Find secret cookies. Any cookie may be the session's, whatever its name."""
    for header in re.finditer(
        r"""(?i)(?:cookies?\\?["']? ?[:=]|--cookie) ?\\?["']?((?>(?:[^\s=;"']{1,80}+=[^\s;"']*+;? ?)+))""", text
    ):
        from afterword.text.secrets.values import is_secret

        for cookie in re.finditer(r"([^\s=;]++)=([^\s;\\]*+)", header[1]):
            is_session = any(hint in cookie[1].lower() for hint in ("sess", "sid", "auth", "token"))
            if is_secret(cookie[2][:200], "token" if is_session else "key", "literal", True):
                yield header.start(1) + cookie.start(2), header.start(1) + cookie.end(2), "a cookie"
