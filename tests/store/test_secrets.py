"""What counts as a secret. The cases are the benchmark's, whose random parts are filled from a seed."""

import json
import random
import re
import runpy
import sys
from statistics import mean

import pytest

from afterword.text.redaction import REDACTED, Removal, redact, redact_value, removals
from afterword.text.secrets import POSITION_HINTS
from afterword.text.secrets.positions import FORMS
from rig.machine import ROOT

KEY = "Zq81mN0p" + "Lx73vB5kTw29"


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return runpy.run_path(str(ROOT / "benchmarks/redaction.py"))


def test_each_secret_goes_whole_and_once(benchmark):
    cases = list(benchmark["cases"]("development-secrets"))
    assert [text for text, secrets in cases if not benchmark["is_caught"](text, secrets, redact(text))] == []
    assert [text for text, _ in cases if removals(redact(text))] == []


def test_ordinary_text_is_untouched(benchmark):
    assert [text for text, _ in benchmark["cases"]("development-ordinary") if redact(text) != text] == []


@pytest.mark.parametrize(
    ("name", "caught", "untouched"),
    [("everyday", 0.95, 0.98), ("second", 0.95, 0.98), ("third", 0.95, 0.98), ("awkward", 0.88, 0.96)],
)
def test_the_other_sets_keep_their_rates(benchmark, name, caught, untouched):
    secrets, ordinary = (list(benchmark["cases"](f"{name}-{kind}")) for kind in ("secrets", "ordinary"))
    assert mean(benchmark["is_caught"](text, marked, redact(text)) for text, marked in secrets) >= caught
    assert mean(redact(text) == text for text, _ in ordinary) >= untouched


@pytest.mark.parametrize(
    "shape",
    [
        "glffct-‹u20›",
        "GR1348941‹u20›",
        "A3-‹U6›-‹U11›-‹U5›-‹U5›-‹U5›",
        "A3-‹U6›-‹U6›-‹U5›-‹U5›-‹U5›-‹U5›",
        "s.‹a24›",
        "ops_eyJ‹b260›",
        "ABIA‹U16›",
        "v1.0-‹h24›-‹h146›",
        "FLWSECK_TEST-‹h12›",
        "fm1a_‹b120›",
        "eyJrIjoi‹a90›",
        "s-s4t2ud-‹h64›",
        "sm_pat_‹a16›",
        "‹d15›|‹u27›",
        "pscale_pw_‹a20›.‹a20›",
        "shippo_live_‹H40›",
        "xoxo-‹d10›-‹d10›-‹d10›-‹h32›",
        "_gitlab_session=‹l32›",
        "ZXlKaGJHY2lPaU‹b80›",
        "sc_‹l9›.‹l4›.acc_‹l12›.‹b40›",
        "sk_prod_‹a15›",
    ],
)
def test_a_vendors_token_goes_with_no_word_near_it(benchmark, shape):
    chance, alphabets = random.Random(shape), benchmark["ALPHABETS"]
    token = re.sub(r"‹(\w)(\d+)›", lambda slot: "".join(chance.choices(alphabets[slot[1]], k=int(slot[2]))), shape)
    assert redact(f"I pasted {token} there.") == f"I pasted {REDACTED} there."


@pytest.mark.parametrize(
    "text", ["return s.numberOfConnectionsInUse", "ACCACCGTGACCGTTAGCATGCA", "v1.0-3-g9f2c41d", "an A3-SIZED-SHEET"]
)
def test_what_only_starts_like_a_token_stays(text):
    assert redact(text) == text


def test_spliced_cases_settle_in_one_call_and_no_kind_shows_a_secret(benchmark):
    chance = random.Random(0)
    texts = [text for name in ("secrets", "ordinary") for text, _ in benchmark["cases"](f"development-{name}")]
    for _ in range(500):
        pieces = [text[: chance.randrange(200)] for text in chance.sample(texts, 3)]
        text = chance.choice(["", " ", "\n", '"', ";"]).join(pieces)
        assert redact(redact(text)) == redact(text), text
        assert [found for found in removals(text) if len(found.text) > 12 and found.text in found.kind] == []


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("DB_PASS=$a7;b&c9x ./run", "DB_PASS=# ./run"),
        ("Uid=sa;Pwd=orchid77;Encrypt=true", "Uid=sa;Pwd=#;Encrypt=true"),
        (f"/v1?token={KEY}&page=2", "/v1?token=#&page=2"),
        ("connect(password='open sesame', port=1)", "connect(password='#', port=1)"),
        ("(The password is orchid77.)", "(The password is #.)"),
        ("postgres://a@b.com:p@ss/w0rd@db/app?user=c@d", "postgres://a@b.com:#@db/app?user=c@d"),
        (f"-H 'Authorization: ApiKey {KEY}' -v", "-H 'Authorization: ApiKey #' -v"),
        (f"token={KEY * 200} next", "token=# next"),
        ("db:\r\n  password: swordfish\r\n  port: 1\r\n", "db:\r\n  password: #\r\n  port: 1\r\n"),
        ("İİİ password=orchid77 x", "İİİ password=# x"),
    ],
    ids=range(10),
)
def test_only_the_secret_goes(text, left):
    assert redact(text) == left.replace("#", REDACTED)


@pytest.mark.parametrize(
    ("value", "left"),
    [
        ({"headers": {"Authorization": f"ApiKey {KEY}"}}, {"headers": {"Authorization": "ApiKey #"}}),
        ([["Authorization", f"Bearer {KEY}"]], [["Authorization", "Bearer #"]]),
        ({"X-Api-Key": KEY, "Cookie": f"a=b; sid={KEY}"}, {"X-Api-Key": "#", "Cookie": "a=b; sid=#"}),
        ({"name": "DB_PASS", "value": "swordfish"}, {"name": "DB_PASS", "value": "#"}),
        ({"password": {"value": "swordfish", "rotated": "may"}}, {"password": {"value": "#", "rotated": "may"}}),
        ({"api_keys": {"maps": KEY}}, {"api_keys": {"maps": "#"}}),
        ({"pin": 4821, "password": 20240917}, {"pin": "#", "password": "#"}),
        (["run", "--password", "swordfish", "staging"], ["run", "--password", "#", "staging"]),
    ],
)
def test_json_gets_the_same_judgement(value, left):
    assert redact_value(value) == json.loads(json.dumps(left).replace("#", REDACTED))
    assert removals(value) and removals(redact_value(value)) == []


def test_json_that_is_only_about_secrets_is_untouched():
    value = {
        "existingSecret": "postgres-creds-v2",
        "max_tokens": 100000,
        "pin": 13,
        "password": True,
        "token": "It is rotated every 30 days",
        "session": "ses_" + KEY,
        "key": "auth.token-ttl2",
        "password_file": "/run/secrets/db1",
        "Authorization": "Bearer ${TOKEN}",
    }
    assert redact_value(value) == value


def test_removals_say_what_went():
    token = "gh" + "p_" + KEY * 2
    value = {
        "notes": [f"GH_TOKEN={token} DB_PASS=orchid77 <private>a <private>b</private></private>", "s://a:tiger9@h"]
    }
    assert removals(value) == [
        Removal("a private passage", "a <private>b</private>"),
        Removal("a GitHub token", token),
        Removal("the value of DB_PASS", "orchid77"),
        Removal("a password in a URL", "tiger9"),
    ]


def test_every_form_has_a_hint_that_gets_its_module_imported():
    hints = [hint for form in FORMS for hint in form[0]]
    assert [hint for hint in hints if not any(known in hint.replace("+", "") for known in POSITION_HINTS)] == []


def test_plain_text_imports_no_finder(machine):
    program = (
        "import sys; from afterword.text.redaction import redact\n"
        "redact('Fix the session code in src/billing/export.py'); print([m for m in sys.modules if '.secrets.' in m])"
    )
    assert machine.run(sys.executable, "-c", program, PYTHONPATH=str(ROOT / "runtime")).stdout.strip() == "[]"
