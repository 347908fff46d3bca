"""How much a word looks like a password or a key, before anything is known of what stands around it."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from afterword.text.secrets import word_set, words
from afterword.text.secrets.randomness import is_hex, is_random, is_spelled, without_terms


class Look(NamedTuple):
    """Strength runs from 1, which names and ids share, to 4, which needs no other sign."""

    kind: Literal["password", "key"]
    strength: int
    is_like_an_id: bool = False  # a UUID, or as long as a commit or one of MongoDB's ids
    has_words: bool = False


# These start the ids of things, and checksums.
ID_PREFIXES = word_set(
    """id msg toolu srvtoolu call req resp chatcmpl cmpl run thread asst file ses sess session prt user org cus acct
    price pi ch evt sub cs in pm dpl prj team pk sha sha1 sha256 sha384 sha512 md5 h1 trace span job task build
    chunk index main vendor commit hash cache tmp nonce order ord txn tx inv cert pub public ftjob batch msgbatch vs
    seti py tr po si il cu proj ws wf doc item node gen rs fc container"""
)
# The addresses of IPFS, Bitcoin, Solana and Google Drive, public keys, certificates and pictures.
_PUBLIC = (
    r"Qm\w{44}$|baf[ky]|bc1|tb1|age1|npub1|12D3Koo|[13][^\W0OIl_]{25,33}$|[^\W0OIl_]{43,44}$(?<=111)|1[\w-]{32}$"
    r"|1[\w-]{43}$|AAAA[BCE]|MI[IG]|iVBOR|/9j/|R0lGO|UklGR|PHN2Zy|JVBER|H4sI|UEsDB|LS0tLS1CRUdJTiB(?:DRVJU|QVUJM)"
    r"|6L[\w-]{38}$|0x[0-9a-fA-F]{40}$|(?i:sha\d*|md5)[:-]|(?:AC|SM|MM|CA|PN|MG)[0-9a-f]{32}$"
)
_NEVER_IN_ONE = ("xxxx", "...", "***", "abcdefghijklmnopqrstuvw")
_FILE = r"\.(?:[a-z][a-z0-9]{0,4}|local|internal)(?::\d+)*$"
_CODE = (
    r"[\w.+-]+@(?:[a-z][\w-]*|v?\d{1,2}|[\d.]*\.[\w.-]+|[0-9a-f]{6,})$(?<![A-Z]@\w)"  # a host, a version, an object
    r"|[$%@&*#!^-]+[\w-]+[%@#]?$|.*(?:[$#%][{(]|\{\{|\\|%[0-9A-F]{2}.*%[0-9A-F]{2}|%[-\d.]*[sdfx]\b|&#?\w+;|[=!]=|::|->)"
    r"|[a-z_][\w.$!]+[(\[<]|[A-Z][a-z]{2}[\w.$]*[(\[<]|[a-z_.\d-]+#[\w-]+$|\w+(?:\$+(?:[A-Za-z][a-z]{2}\w*|\d))+$|\w+=[^=]"
)


@lru_cache(maxsize=1024)
def look(word: str) -> Look | None:
    if not 7 <= len(word) <= 4000 or not word.isascii() or any(mark in word.lower() for mark in _NEVER_IN_ONE):
        return None
    may_be_key = len(word) >= 20 and re.fullmatch(r"[\w+/.~:|-]++(?:={1,2}|(?>(?:%[23][BDFbdf][\w-]*+)+))?", word)
    if may_be_key and (strength := _as_key(word)):
        return Look("key", strength, strength == 1 and len(word) in (24, 36, 40))
    if len(word) > 64 or not (strength := _as_password(word)):
        return None
    return Look("password", strength, has_words=any(map(is_spelled, re.findall(r"[A-Z][a-z]{2,}", word))))


def is_dense(text: str) -> bool:
    """Say whether a text is random from end to end. A generated name has words or short parts."""
    pieces = re.split(r"[-_+/.~:|=%]", text)
    if text in (text.lower(), text.upper()):
        longest = max(pieces, key=len)
        return len(longest) >= 20 and not is_hex(longest) and is_random(longest)
    if len(pieces) > 2 and not any(len(piece) > 5 and is_random(piece) and not piece[1:].isupper() for piece in pieces):
        return False
    joined = "".join(pieces)
    if len(pieces) > len(text) / 5 + 1 or not is_random(joined) or any(len(p) >= 24 and is_hex(p) for p in pieces):
        return False
    sample = joined[:200]
    spelled = sum(len(run) for run in re.findall(r"[A-Z]?[a-z]{3,}+|[A-Z]{4,}+(?![a-z])", sample) if is_spelled(run))
    return spelled < 0.45 * len(sample) and sum(map(str.isupper, sample)) > len(sample) / 20


def _as_key(word: str) -> int:
    if re.match(_PUBLIC, word) or re.search(_FILE, word) or re.match(r"[~.]{0,2}/?[a-z_.-]{3,}/[a-z_.-]{2,}/", word):
        return 0
    if re.fullmatch(r"(?:0x)?[0-9a-f]{24,128}|[0-9A-F]{32}|[0-9A-F]{64}|[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}", word):
        return int(is_random(word))
    label = re.match(r"[a-z][a-z0-9]{0,11}(?=[-_:])", word)
    if label and label[0] in ID_PREFIXES:
        return 0
    parts = [part for part in re.split(r"[_.:]", word) if len(part) >= 20 and part.isalnum() and is_random(part)]
    if len(parts) >= 2 and not all(map(is_hex, parts)):  # an id and its secret, as many vendors join them
        return 4
    if not is_dense(word):
        return 0
    is_mixed = all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]"))
    if not any(map(str.isdigit, word)) and word.count("_") > 2:
        return 0
    longest = max(map(len, re.split(r"[.:|]", word)))
    is_base64 = any(mark in word for mark in "+/=")  # as much data is, but at 40 characters it is AWS's secret key
    if is_mixed and longest >= 30 and (len(word) == 40 if is_base64 else longest <= 200):
        return 4
    return 3 if is_mixed else 2


def _as_password(word: str) -> int:
    letters, digits = sum(map(str.isalpha, word)), sum(map(str.isdigit, word))
    if letters < 3 or re.search(_FILE, word):
        return 0
    is_mixed = word not in (word.lower(), word.upper())
    if re.search(r"[!@#$%^&*]", word):
        return _with_symbols(word, is_mixed, digits)
    if re.search(r"[^\w+=?~()-]|\w\(\w*\)|^[-_(]|=.", word) or is_hex(word):
        return 0
    if re.fullmatch(r"[A-Z]{0,4}(?:[A-Z][a-z]{2,}+)+", word):  # SQLGetData
        return 0
    plain = without_terms(word)
    shortest = 8 if digits else 10
    if len(word) >= shortest and is_mixed and is_random(plain) and is_dense(word):
        return 0 if words(word)[0] in ID_PREFIXES and "_" in word else 2
    return _as_chosen(word) if any(map(str.isdigit, plain)) else 0


def _with_symbols(word: str, is_mixed: bool, digits: int) -> int:
    """Score a word that has symbols. Code and patterns have symbols too, among brackets, dots and names."""
    if re.fullmatch(r"[A-Z]@[0-9a-f]{6,8}|\w+![A-Z]{1,2}\d{1,3}", word):  # Java's array, and a spreadsheet's cell
        return 0
    is_disguised = re.match(r"[A-Za-z]{1,2}@\w*[A-Za-z]\w*[!#$]?\d*$", word) and (is_mixed or digits)  # P@ssw0rd
    if not is_disguised and (re.match(_CODE, word) or re.search(r"/|\..*\.|\.\*|0-9|[aA]-[zZfF]|\+\+$|##", word)):
        return 0
    changes = len(re.findall(r"[A-Z]+|[a-z]+|\d+|[\W_]", word))
    is_scrambled = is_mixed and changes >= max(7, 0.6 * len(word)) and not re.search(r"[a-z]{5}", word)
    if re.search(r"[()\[\]{}<>|,:]", word) or not digits:
        return 2 if is_scrambled and not any(map(is_spelled, re.findall(r"[A-Za-z][a-z]{3,}", word))) else 0
    if is_scrambled and "." not in word and re.search(r"\w[!@#$%^&*]+\w", word):
        return 4
    if word.endswith("*") and word[:-1].replace("_", "").isalnum() and ("_" in word or not is_mixed):
        return 0  # a pointer, or a pattern for names
    if re.fullmatch(r"[A-Za-z]+[@#*^&%$]\d{1,2}|[a-z]\w*[a-z]\d!", word):  # React@18, and user2!
        return 1
    is_like_code = not (is_mixed or is_disguised) or not word[0].isalnum() or re.fullmatch(r"[A-Za-z]+#\d+", word)
    return 2 if is_like_code else 3  # 6*sigma, $count+1, and Bug#1234


def _as_chosen(word: str) -> int:
    """Score a word as a password that a person chose: words and a number, or a word with digits for vowels."""
    last = words(word)[-2:]
    if len(last[0]) <= 5 and not without_terms("".join(last)):  # it ends in a term, as `encodeBase64` does
        return 0
    if len(re.findall(r"[A-Za-z][013457](?=[a-z])", word)) >= 2 and not re.search(r"\d\d[a-z]|[-_]", word):
        return 2
    if re.fullmatch(r"(?:[A-Z][a-z]{2,}+[-_]?){2,4}\d{2,6}", word):
        return 2
    return int(bool(re.fullmatch(r"(?:[A-Za-z][a-z]{2,}+[-_]?){1,4}\d{2,6}(?:[-_]?[A-Za-z]{1,10})?", word)))
