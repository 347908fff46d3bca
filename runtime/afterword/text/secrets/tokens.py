"""Finds tokens by their own shape: a known vendor's prefix, or any prefix with a long random string after it."""

import re
from collections.abc import Iterator

from afterword.text.secrets import Span, words
from afterword.text.secrets.randomness import is_hex, is_random

# What to call it, its prefixes, the least length of the rest, and its characters besides letters, digits, - and _.
_VENDORS = (
    ("an Anthropic key", "sk-ant-", 16, ""),
    ("an API key", "sk-", 20, ""),
    ("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", 20, ""),
    ("a GitLab token", "glpat- gloas- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- glwt- glsoat-", 16, "."),
    ("a GitLab token", "glffct- GR1348941 _gitlab_session=", 20, ""),
    ("a Stripe key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", 10, ""),
    ("a webhook secret", "whsec_", 16, "+/="),
    ("a Slack token", "xoxa- xoxb- xoxc- xoxd- xoxe- xoxe.xoxp- xoxe.xoxb- xoxo- xoxp- xoxr- xoxs- xapp-", 10, "%"),
    ("an AWS key", "AKIA ASIA ABIA ACCA A3T ABSK bedrock-api-key-", 16, "+/="),
    ("a Google key", "AIza GOCSPX-", 24, ""),
    ("a Google token", "ya29. 1//0", 20, "."),
    ("a Resend key", "re_", 30, ""),
    ("a Groq key", "gsk_", 20, ""),
    ("a Shopify token", "shpat_ shpca_ shppa_ shpss_", 24, ""),
    ("an npm token", "npm_", 30, ""),
    ("a PyPI token", "pypi-Ag", 30, ""),
    ("a Hugging Face token", "hf_", 30, ""),
    ("a SendGrid key", "SG.", 32, ".="),
    ("a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", 32, ""),
    ("a Databricks token", "dapi", 32, ""),
    ("a Vault token", "hvs. hvb. hvr.", 20, ""),
    ("a Doppler token", "dp.pt. dp.st. dp.ct. dp.sa.", 32, "."),
    ("a Grafana token", "glc_ glsa_ eyJrIjoi", 32, "+/="),
    ("a Sentry token", "sntrys_ sntryu_", 32, "+/="),
    ("an Atlassian token", "ATATT ATCTT ATBB", 24, "="),
    ("an Artifactory token", "AKCp cmVmd", 50, ""),
    ("an Alibaba key", "LTAI", 16, ""),
    ("an age key", "AGE-SECRET-KEY-1", 40, ""),
    ("a Docker token", "dckr_pat_ dckr_oat_", 20, ""),
    ("a Square token", "sq0atp- sq0csp-", 20, ""),
    ("a Meta or Square token", "EAA", 56, ""),
    ("a Postman key", "PMAK-", 32, ""),
    ("a New Relic key", "NRAK- NRII-", 24, ""),
    ("a Fly.io token", "fo1_ fm1a_ fm1r_ fm2_", 32, "+/=,"),
    ("a Mapbox token", "sk.eyJ", 32, "."),
    ("a Dropbox token", "sl.", 100, ".="),
    ("a Pulumi token", "pul-", 40, ""),
    ("a Supabase token", "sbp_ sb_secret_", 24, ""),
    ("a RubyGems key", "rubygems_", 40, ""),
    ("a Brevo key", "xkeysib- xsmtpsib-", 40, ""),
    ("a 1Password token", "ops_eyJ", 100, "+/="),
    ("a JWT in base64", "ZXlK", 60, "+/="),
    ("a Cloudflare key", "v1.0-", 170, ""),
    ("a PlanetScale secret", "pscale_tkn_ pscale_oauth_ pscale_pw_", 32, ".="),
    ("a Flutterwave key", "FLWSECK- FLWSECK_TEST-", 12, ""),
    ("a token", "sm_aat_ sm_pat_ sm_sat_", 16, ""),
    ("a token", "duffel_test_ duffel_live_ shippo_test_ shippo_live_ fio-u- s-s4t2ud- s-s4t2af- dnkey-", 40, "="),
    ("a token", "tfp_ sgp_ sha256~ HRKU- tk-us- rdme_ EZAK EZTK CLOJARS_ dt0c01.", 40, ".="),
    ("a token", "p8e- pnu_ ico- ntn_ pplx- lin_api_ api_org_", 32, ""),
    ("a channel's key", "afterword-key-", 40, ""),
)
# Shapes with no fixed start: what to call it, a hint, and a pattern whose group is the secret.
_SHAPES = (
    ("a JWT", "eyJ", r"(?<![\w-])[\w-]{0,20}?(eyJ[\w-]{8,}+\.\.?[\w-]{8,}+\.[\w-]*+(?:\.[\w-]{8,}+){0,2})"),
    ("a Telegram token", ":A", r"(?<!\d)(\d{6,12}:A[\w-]{30,}+)"),
    ("a Discord token", ".", r"(?<![\w-])([MNO][\w-]{22,27}+\.[\w-]{6}\.[\w-]{27,}+)"),
    ("an Azure secret", "Q~", r"(?<![\w~.-])([\w~.-]{3}\dQ~[\w~.-]{31,34}+)"),
    ("a Terraform token", ".atlasv1.", r"(?<!\w)(\w{14}\.atlasv1\.[\w=-]{40,}+)"),
    ("an Airtable token", "pat", r"(?<!\w)(pat[A-Za-z0-9]{14}\.[0-9a-f]{64})"),
    ("a Mailchimp key", "-us", r"(?<!\w)([0-9a-f]{32}-us\d{1,2})(?![\w-])"),
    ("a 1Password key", "A3-", r"(?<!\w)(A3-[A-Z\d]{6}-[A-Z\d]{6}-?[A-Z\d]{5}(?:-[A-Z\d]{5}){3})(?!\w)"),
    ("a Vault token", "s.", r"(?<![\w.])(s\.[A-Za-z\d]{24})(?![\w(])"),
    ("a Meta token", "", r"(?<!\w)(\d{15,16}(?:\||%(?:7C)?)[\w-]{27,40}+)"),
    (
        "an Authress key",
        ".acc",
        r"(?<!\w)((?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w-]{11,33}\.[\w+/=-]{30,}+)",
    ),
    ("a Twilio key", "SK", r"(?<!\w)(SK[0-9a-fA-F]{32})(?!\w)"),
    ("an AWS key", "AKIA", r"AKIA[A-Z0-9]{16}\W{1,8}+([A-Za-z0-9+/]{40})(?![\w+/])"),
    (
        "a webhook's address",
        "hooks.",
        r"hooks\.(?:slack|zapier)\.com/(?:services|workflows|triggers|hooks)/([\w+/]{12,}+)",
    ),
    (
        "a webhook's address",
        "/webhook",
        r"(?:discord(?:app)?\.com/api/webhooks|office\.com/webhook(?:b2)?)/([\w@/-]{30,}+)",
    ),
)
_SAYS_SECRET = frozenset(("key", "sk", "pat", "tok", "token", "secret", "api", "apikey", "live", "prod", "sec", "auth"))


def find(text: str) -> Iterator[Span]:
    for kind, prefixes, least, more in _VENDORS:
        for prefix in prefixes.split():
            if prefix in text:
                yield from _with_prefix(text, kind, prefix, least, more)
    runs = [run for run in re.finditer(r"[\w-]{20,}", text, re.ASCII) if is_random(run[0])]
    if runs or any(hint in text for hint in ("eyJ", "hooks", "AKIA", "A3-")):
        for kind, hint, pattern in _SHAPES:
            for found in re.finditer(pattern, text, re.ASCII) if hint in text else ():
                if "XXXXXX" not in found[1] and (hint != "s." or is_random(found[1])):  # and not an attribute
                    yield *found.span(1), kind
    for run in runs:
        lead, after = text[max(0, run.start() - 60) : run.start()], text[run.end() : run.end() + 2]
        is_part = lead.endswith(("/", "+", ".")) or (after[:1] in "./+" and after[1:].isalnum())  # of a path, or base64
        if not is_part and _has_prefix(run[0], lead):
            yield *run.span(), "a token"


def _with_prefix(text: str, kind: str, prefix: str, least: int, more: str) -> Iterator[Span]:
    at = text.find(prefix)
    while at >= 0:
        end, before = at + len(prefix), text[max(0, at - 3) : at]
        starts_word = not (before[-1:].isalnum() and before[-1:].isascii()) or before[-2:] in ("\\n", "\\t", "3D", "20")
        if prefix.isalnum() and before.endswith(("+", "/")) and before != "://":  # as it may in any base64
            starts_word = False
        if starts_word and (rest := re.compile(rf"[\w{more}-]++", re.ASCII).match(text, end)):
            body = rest[0].rstrip(".,")
            if len(body) >= least and _is_generated(body[:200], prefix):
                yield at, end + len(body), kind
            end = rest.end()
        at = text.find(prefix, end)


def _is_generated(body: str, prefix: str) -> bool:
    """Say whether a token's body looks generated, as `1234-fix-login` and `your_token_here` do not."""
    if "xxxxxx" in body.lower():
        return False
    if prefix in ("AKIA", "ASIA", "ABIA", "ACCA", "A3T"):
        return body[:16].isupper() and body[:16].isalnum() and not set(body) <= set("ACGT")  # DNA
    least = 16 if len(prefix) < 4 else 10
    pieces = [piece for piece in body.replace("_", "-").split("-") if len(piece) >= least]
    return is_random(body) or any(
        any(c.isdigit() for c in piece) or (len(piece) >= 24 and piece in (piece.lower(), piece.upper()))
        for piece in pieces
    )


def _has_prefix(run: str, lead: str) -> bool:
    """Say whether this is the token of a vendor that is not listed.

    Ids look the same, but are shorter, or say what they are the id of.
    """
    found = re.match(r"((?:[A-Z]{2,8}[_-]|[A-Za-z][a-z]{0,11}\d?[_-])(?:[a-z]{1,12}\d{0,2}[_-]){0,3})(.{16,})", run)
    if not found:
        return False
    from afterword.text.secrets.looks import ID_PREFIXES, is_dense
    from afterword.text.secrets.names import names_an_id

    if any(names_an_id(word, or_a_thing=False) for word in words(lead.rpartition("\n")[2])[-1:]):
        return False
    labels, body = re.split("[_-]", found[1].lower()[:-1]), found[2]
    if labels[0] in ID_PREFIXES or len(labels[0]) < 2 or not is_random(body):
        return False
    if _SAYS_SECRET.intersection(labels) and not ID_PREFIXES.intersection(labels):
        if is_hex(body):  # not a commit, nor the suffix of a pod's name
            return len(body) >= 32 and (labels[0] in ("pat", "key") or "_" in found[1] or body.isalnum())
        if body.isalnum() and len(body) >= 20:
            return True
    if is_hex(body.replace("_", "")):  # a name and a checksum, unless the name is no word
        return len(body) >= 32 and "-" not in run and not _is_word(labels[0])
    return len(body) >= 28 and is_dense(body)


def _is_word(label: str) -> bool:
    return len(label) > 5 or sum(letter in "aeiouy" for letter in label) >= len(label) / 4
