"""Secrets and private passages. Every secret here is made up, and put together so that no scanner trips on it."""

import pytest

from afterword.text.redaction import redact, redact_value

TOKEN = "gh" + "p_" + "Zq81mN0pLx73" * 3
PEM_BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{PEM_BODY}\n{PEM_BODY}==\n-----END RSA PRIVATE KEY-----"
TEXT = f"Use {TOKEN} and postgres://app:tr0ub4dor@db/app. <private>my diagnosis</private> apiKey: env.KEY\n{PEM}"
HIDDEN = (TOKEN, PEM_BODY, "tr0ub4dor", "diagnosis")


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("key sk-" + "ant-api03-Abc123def456ghi789jkl", "Abc123"),
        ("AK" + "IAIOSFODNN7MADEUP12", "IOSFODNN7"),
        ("xo" + "xb-1234567890-abcdefghij", "abcdefghij"),
        ("ey" + "JhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl", "c2lnbmF0"),
        (PEM.replace("\n", "\\n"), PEM_BODY),
        (PEM.replace("\n", "\r\n"), PEM_BODY),
        (PEM.split("-----END")[0], PEM_BODY),
        ("redis://:p@ss/w0rd@cache:6379/0", "w0rd"),
        ("DB_PASSWORD=swordfish ./run", "swordfish"),
        ('{"client_secret": "9f8e7d6c5b4a"}', "9f8e7d"),
        ('\\"password\\": \\"hunter two\\"', "hunter"),
        ("AWS_SECRET_ACCESS_KEY = wJalrXUtnFEMI/K7MDENG/bPxRfiCYMADEUPKEY", "bPxRfi"),
        ("The password is hunter2x.", "hunter2x"),
        ("Authorization: Bearer abc123def456ghi789", "abc123"),
        ("Authorization: Basic dXNlcjpwYXNz", "dXNlcj"),
        ("curl -u admin:letmein https://example.invalid", "letmein"),
        ("mysql -u root -pletmein app", "letmein"),
        ("deploy --token 8f7a6b5c4d", "8f7a6b"),
        ("a <PRIVATE>one <private>two</private> three</PRIVATE> b", "three"),
        ("a <private>never closed", "closed"),
    ],
)
def test_a_secret_is_removed_and_removing_it_again_changes_nothing(text, secret):
    assert secret not in redact(text)
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "apiKey: env.KEY",
        "token = os.environ['GITHUB_TOKEN']",
        "password=${DB_PASSWORD}",
        "secret: process.env.S3_SECRET",
        "password = get_password()",
        "The token is refreshed every hour, and the password is required.",
        "max_tokens=4096, token: string",
        "postgres://app:${PASSWORD}@db/app",
        "http://localhost:3000/@scope/pkg and git@example.invalid:team/app.git",
        "commit 4f3a9c21e8b7d6a5f4e3d2c1b0a9f8e7d6c5b4a3 fixed task-management-dashboard-v2",
        "The key starts with -----BEGIN PRIVATE KEY----- and lives in the vault.",
        "PWD=/srv/app/current",
    ],
)
def test_what_only_looks_like_a_secret_survives(text):
    assert redact(text) == text


def test_a_value_under_a_secrets_name_goes_whole():
    body = {"db": {"password": "correct horse", "user": "app"}, "apiKey": "env.KEY", "key": "api-port"}
    assert redact_value(body) == body | {"db": {"password": "[redacted]", "user": "app"}}


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "sk-",
        "eyJ",
        "://",
        "://a:",
        "://a:b/",
        "-----BEGIN A-----",
        "<private>",
        "password=",
        'token="',
        "mysql ",
        "Cookie: a=b;",
        "a|token\n",
        "\\n",
    ],
)
@pytest.mark.slow
def test_a_megabyte_built_to_make_patterns_backtrack_gets_through(unit):
    """Quadratic time would take hours."""
    assert redact("keep " + unit * (1_000_000 // len(unit))).startswith("keep")


def test_no_route_leaves_a_secret_in_any_file_of_the_home(machine, session, memory):
    memory.remember(TEXT, why=TEXT, key=TOKEN, files=[TOKEN])
    memory.record(TEXT, session=TOKEN, author=TOKEN)
    memory.remember_entity("service", "db", {"note": TEXT, TOKEN: 1})
    memory.set_state("deploy", [TEXT])
    memory.set_state("db_password", "tr0ub4dor")
    memory.record_event("note", {"text": TEXT})
    memory.forget(memory.propose_rule(TEXT).id, TEXT)
    session.prompt(TEXT)
    session.tool("Bash", command=TEXT)
    session.send("PostToolUseFailure", tool_name="Bash", tool_input={"command": TEXT}, error=TEXT)
    session.capture(summary=TEXT, forward=[TEXT], conflicts=[{"claim": TEXT, "question": TEXT}])
    session.write_transcript({"type": "user", "message": {"content": TEXT}})
    session.work()
    session.start("compact")
    memory.workspace.home.report_problem("Something", ValueError(TEXT))
    assert session.call("memory_save", facts=[{"text": TEXT, "kind": TEXT}]).is_error
    stored = machine.stored_bytes()
    assert [secret for secret in HIDDEN if secret.lower().encode() in stored.lower()] == []
    assert "apiKey: env.KEY" in memory.recall("apiKey", types=["fact"])[0].text
