"""Finds secrets. `named` starts from a name, `positions` from a place, and `tokens` and `nearby` from the value.

Every search starts at a literal and looks a bounded way from it, or moves past what it has read, so the time is linear.
Hooks pay for each import and each compiled pattern. So the hints that decide which module is needed are kept here, and
patterns are kept as strings, which `compiled` compiles on first use.
"""

import re
from functools import cache

Span = tuple[int, int, str]  # start, end, and a phrase for it that is safe to show

REDACTED = "[redacted]"
BLANK = "█"  # what a purge leaves, one for each character, so that two purges of one text commute
compiled = cache(re.compile)  # several times as quick as `re`'s own cache


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FOREIGN_PASSWORDS = (
    *("passwort", "kennwort", "mot de passe", "contraseña", "contrasena", "senha", "palavra-passe", "wachtwoord"),
    *("lösenord", "adgangskode", "passord", "salasana", "hasło", "heslo", "jelszó", "parola", "şifre", "kata sandi"),
    *(
        "mật khẩu",
        "пароль",
        "пароля",
        "密码",
        "密碼",
        "口令",
        "パスワード",
        "비밀번호",
        "비번",
        "패스워드",
        "पासवर्ड",
        "كلمة المرور",
        "סיסמה",
    ),
)
FOREIGN_TOKENS = ("jeton", "токен", "令牌", "密钥", "秘钥", "トークン", "シークレット", "토큰")
FOREIGN_KEYS = ("schlüssel", "clave", "chave", "chiave", "clé", "sleutel", "klucz", "ключ", "キー", "키")
NAME_HINTS = (
    *("pass", "pw", "psk", "secret", "token", "key", "auth", "cred", "bearer", "mnemonic", "phrase", "cookie"),
    *("pasw", "psw", "sessionid", "sessid", "signature", "licen", *FOREIGN_PASSWORDS, *FOREIGN_TOKENS, *FOREIGN_KEYS),
)
# These count only as whole words, since "path" and "mapping" are everywhere.
NAME_WORDS = frozenset(
    ("pin", "pat", "mdp", "otp", "totp", "cvv", "cvc", "sig", "sid", "salt", "seed", "pepper", "jwt")
)
# Talk of access. Near one of these, a word that looks like a password may be one.
ACCESS_WORDS = word_set(
    """login logon loggingin signin signon loginas ssh sshin sudo authenticate credential credentials creds encrypted
    encrypt decrypt unlock unlocks protected keychain keystore pfx wifi rdp xfreerdp smtp imap ftp sftp ldap snmp
    snmpwalk bolt mysqli sequelize pdo minio bcrypt argon hashpw hmac secrets"""
)
# These are everywhere, as in "the user prefers…", so they count only beside a login, a flag or a call.
ACCOUNT_WORDS = word_set(
    "user username account admin administrator root superuser auth connect connection vpn jwt sign"
)
_CODE_KINDS = ("backup", "recovery", "access", "door", "security", "verification", "2fa", "mfa", "otp", "one-time")
CODE_HINTS = tuple(f"{kind}{gap}code" for kind in _CODE_KINDS for gap in " _")
# One of these occurs in every match of `positions.FORMS`.
POSITION_HINTS = (
    *(
        "@",
        "%40",
        "-----begin",
        "private-lines",
        "login",
        "log in",
        "auth",
        "cred",
        "pass:",
        "/pass",
        "sshpass",
        "passwd",
        "wpa_pass",
        "cookie",
        "-stdin",
        "--with-token",
        "identified",
        "mysql",
    ),
    *("mariadb", "redis", "valkey", "mongo", "sqlcmd", "bcp ", "ldap", "curl", "http ", "zip ", "7z", "rar ", "smb"),
    *("mosquitto", "ipmitool", "openssl", "ssh-keygen", "sudo -s", "rabbitmqctl", "net user", "securestring", " -u "),
    *CODE_HINTS,
    *("connect", "pdo(", "admin", ":*:", ":5432:", ":6432:", ":5433:"),
)


def words(name: str) -> list[str]:
    return list(map(str.lower, compiled(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+").findall(name)))
