"""The forms of a check, and what each stops."""

import subprocess
import sys
import time

import pytest

from afterword.checks import Act, Check, added_text, judge, unfinished
from afterword.errors import InvalidInput
from afterword.store.records import Record

NPM = {"command": r"^npm\b", "breaks": "npm install", "fine": "pnpm install"}
ENV = {"read": ".env", "breaks": ".env", "fine": ".env.example"}
DIST = {"path": "dist/", "breaks": "dist/app.js", "fine": "src/dist.js"}
ANY = {"path": "*.ts", "adds": r":\s*any\b", "breaks": "let a: any", "fine": "let a: anything"}
TESTED = {"after": "src/**/*.py", "run": "pytest", "breaks": "src/app.py", "fine": "pytest -q"}
LOGGED = {"after": "src/", "edit": "CHANGES.md", "breaks": "src/app.py", "fine": "CHANGES.md"}


def rule(check, **fields):
    blank = Record(1, 1, "id", "p", "rule", "", None, "active", 0, None, 0, None, "", None, None, "A rule.", {})
    return blank._replace(check=check, **fields)


def act(kind, text, added="", folder=""):
    return Act(kind, text, added, root="/home/zoë/app", folder=folder, home="/home/zoë")


def stops(check, *arguments, folder="", **fields):
    return bool(judge(act(*arguments, folder=folder), [rule(check, **fields)]))


@pytest.mark.parametrize(
    "line",
    [
        "cd web && CI=1 npm test",
        "ls | npm test | tail",
        "(cd web; npm test) &",
        'echo "$(npm bin)"',
        "A=`npm bin` make",
        "diff <(npm ls) old",
        "bash -lc 'cd web && npm test'",
        "bash -euo pipefail -c \"sh -c 'npm test'\"",
        "bash <<'EOF'\nnpm test\nEOF",
        "eval 'npm test'",
        "sudo -u web env -i CI=1 time -p timeout 60 npm test",
        "time (npm test)",
        "ls | xargs -n 1 npm view",
        "/usr/bin/npm test",
        "~/.nvm/bin/npm test",
        "'npm' test",
        "ls\n\\npm test",
        "np\\\nm test",
        "ls | sort | head\nnpm test > log",
        "for d in a b; do if ! npm test; then exit; fi; done",
        "cat <<EOF > log && npm test\nhi\nEOF",
        "cat <<EOF\n$(npm bin)\nEOF",
    ],
)
def test_a_command_is_caught_wherever_a_shell_would_run_it(line):
    assert stops(NPM, "command", line)


@pytest.mark.parametrize("pattern", [r"^npm\b", "npm", r"\bnpm (test|install)"])
@pytest.mark.parametrize(
    "line",
    [
        'echo "npm test"',
        "echo npm test",
        "echo '$(npm test)'",
        "git commit -m 'Fix it; npm test passes'",
        "git commit -m \"$(cat <<'EOF'\nnpm test (it's fine)\nEOF\n)\"",
        "cat > notes.md <<'EOF'\nnpm test\n$(npm test)\nEOF",
        'git commit -m "Cut short\nnpm test',
        "ls # && npm test",
        "ls \\\n  npm test",
        "command -v npm",
        "grep -r npm .",
        "bash build.sh -c 'npm test'",
        "pnpm test",
        "",
    ],
)
def test_a_command_that_is_only_mentioned_is_not(pattern, line):
    assert not stops(NPM | {"command": pattern}, "command", line)


def test_a_pattern_is_read_as_narrowly_as_its_example_allows():
    flag = {"command": "--no-verify", "breaks": "git commit --no-verify", "fine": "git commit"}
    assert stops(flag, "command", "git push > log --no-verify")
    assert not stops(flag, "command", "git commit -m 'Never pass --no-verify'")
    query = {"command": "psql.*DROP TABLE", "breaks": "psql -c 'DROP TABLE a'", "fine": "psql -c 'SELECT 1'"}
    assert stops(query, "command", 'psql db -c "BEGIN;\nDROP  TABLE b"')
    assert not stops(query, "command", "echo 'psql -c DROP TABLE'")


def test_options_before_a_subcommand_hide_nothing_unless_they_make_it_fine():
    push = {"command": "^git push", "breaks": "git push", "fine": "git pull"}
    for line in ("git -C web push -f", "sudo /usr/bin/git --no-pager -c a=b --git-dir=x push"):
        assert stops(push, "command", line), line
    for line in ("git --no-pager stash push", "git -C push status", "git --help push"):
        assert not stops(push, "command", line), line
    whole = {"command": "pnpm build", "breaks": "pnpm build", "fine": "pnpm --filter web build"}
    assert stops(whole, "command", "pnpm build") and not stops(whole, "command", "pnpm -F api build")


def test_the_projects_own_program_is_not_the_systems():
    bare = {"command": r"python\b", "breaks": "python a.py", "fine": ".venv/bin/python a.py"}
    assert not stops(bare, "command", "/home/zoë/app/.venv/bin/python a.py")
    assert stops(bare, "command", "/usr/bin/python a.py")


@pytest.mark.parametrize(
    ("glob", "path", "folder", "is_stopped"),
    [
        (".env", "web/.env", "", True),
        (".env", "/home/zoë/app/.env", "", True),
        (".env", "~/app/.env", "", True),
        (".env", "../.env", "web", True),
        (".env", "../.env", "", False),
        (".env", "/home/zoë/app2/.env", "", False),
        ("/.env", "web/.env", "", False),
        ("/.env", ".env", "", True),
        ("./web/.env", ".env", "/home/zoë/app/web", True),
        ("web/*.pem", "web/old/a.pem", "", False),
        ("web/**/*.{pem,key}", "web/a.key", "", True),
        ("secrets", "web/secrets/a/b", "", True),
        ("pages/[id].tsx", "pages/[id].tsx", "", True),
        ("~/.ssh", "../.ssh/config", "", True),
        ("/etc/*.conf", "/etc/a.conf", "", True),
        ("../other/**", "/home/zoë/other/a", "", True),
    ],
)
def test_a_glob_takes_in_a_path_however_that_is_spelled(glob, path, folder, is_stopped):
    example = glob.replace("**/", "").replace("{pem,key}", "pem").replace("*", "a")
    check = {"read": glob, "breaks": example, "fine": "README.md"}
    Check.parse(check)
    assert stops(check, "read", path, folder=folder) == is_stopped
    assert not stops(check, "edit", path, folder=folder)


@pytest.mark.parametrize(
    "line",
    [
        "cat .env",
        "cd web && sudo head -n 3 ../.env",
        "grep -A 2 KEY $HOME/app/.env",
        "source .env",
        "while read a; do :; done < .env",
        "A=$(<.env)",
        "(cd /tmp); cat .env",
    ],
)
def test_a_shell_may_not_read_the_file_either(line):
    assert stops(ENV, "command", line)


@pytest.mark.parametrize(
    "line",
    [
        "echo .env >> .gitignore",
        "grep -A 2 .env .gitignore",
        "grep -r KEY --exclude .env src",
        "rg -r x .env src",
        "ls .env; test -f .env",
        "cp .env.example .env",
        "cd /tmp && cat .env",
        'cd "$OTHER" && cat .env',
    ],
)
def test_naming_a_file_is_not_reading_it(line):
    assert not stops(ENV, "command", line)


def test_a_shell_may_not_write_the_file_either():
    for line in ("make && echo a > dist/a", "cd dist; ls | tee -a b", "sed -i s/a/b/ dist/a", "{ ls; } &>> dist/a"):
        assert stops(DIST, "command", line), line
    for line in ("cat dist/a > b", "sed s/a/b/ dist/a", "echo '> dist/a'", "cd dist && ls 2>&1 >/dev/null"):
        assert not stops(DIST, "command", line), line


def test_only_added_text_breaks_a_check_on_it():
    assert stops(ANY, "edit", "web/a.ts", added_text("", "let b: any"))
    assert not stops(ANY, "edit", "web/a.ts", added_text("let b: any", "if (c) {\n  let b: any\n}"))
    assert not stops(ANY, "edit", "notes.md", "let b: any")
    assert stops(ANY, "command", "cat > a.ts <<'EOF'\nlet b: any\nEOF")
    assert not stops(ANY, "command", "sed -i 's/: any/: unknown/' a.ts")


@pytest.mark.parametrize("fields", [{"paths": ["web/**/*.ts"]}, {"paths": ["web"]}, {"package": "web"}])
def test_a_rule_holds_only_in_its_part_of_the_project(fields):
    assert stops(NPM, "command", "cd web && npm test", **fields)
    assert stops(NPM, "command", "npm test", folder="web/src", **fields)
    assert not stops(NPM, "command", "npm test", folder="website", **fields)
    assert stops(ANY, "edit", "web/a.ts", "b: any", **fields)
    assert not stops(ANY, "edit", "api/a.ts", "b: any", **fields)


@pytest.mark.parametrize(
    ("check", "remedy"), [(TESTED, act("command", "cd src && pytest")), (LOGGED, act("edit", "CHANGES.md"))]
)
def test_finishing_needs_what_must_follow_the_last_edit(check, remedy):
    edit, rules = act("edit", "src/a/b.py"), [rule(check)]
    assert unfinished([edit], rules) == unfinished([edit, remedy, edit], rules) == rules
    assert unfinished([edit, act("command", "echo pytest")], rules) == rules
    assert unfinished([edit, remedy, act("edit", "README.md")], rules) == unfinished([], rules) == []
    assert (unfinished([], rules, ["id"]), unfinished([remedy], rules, ["id"])) == (rules, [])
    assert judge(edit, rules) == []


@pytest.mark.parametrize(
    "fields", [{"status": "pending"}, {"status": "archived"}, {"valid_to": 1}, {"retracted_at": 1}, {"type": "fact"}]
)
def test_only_an_approved_rule_stops_anything(fields):
    assert not stops(NPM, "command", "npm test", **fields)


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        (NPM | {"comand": "a"}, "no field 'comand'"),
        (NPM | {"path": "a"}, "This one has `command` with `path`"),
        ({"after": "a", "breaks": "a", "fine": "b"}, "This one has `after`"),
        (NPM | {"fine": None}, "needs `fine`"),
        (NPM | {"command": ["npm"]}, "must be text"),
        (NPM | {"command": "a" * 501}, "at most 500"),
        (NPM | {"command": "npm("}, "not a regular expression"),
        (NPM | {"command": "npm\b"}, "backslash twice"),
        (NPM | {"command": "((a{999}){999}){999}"}, "too large"),
        (NPM | {"command": "&&", "breaks": "a && b"}, "one simple command at a time"),
        (NPM | {"command": ".*npm"}, "stops its own `fine`"),
        (ENV | {"breaks": "env"}, "does not catch its own `breaks`"),
        (TESTED | {"fine": "make"}, "a command that satisfies it"),
    ],
)
def test_a_faulty_check_is_refused_with_the_cause_and_stops_nothing(check, cause):
    with pytest.raises(InvalidInput, match=cause):
        Check.parse(check)
    assert judge(act("command", "npm test"), [rule(check), rule(NPM)]) == [rule(NPM)]


@pytest.mark.parametrize("check", [NPM, ENV, DIST, ANY, TESTED, LOGGED])
def test_a_description_hides_no_part_of_what_is_stopped(check):
    parsed = Check.parse(check)
    assert parsed.to_dict() == check
    assert all(f"`{value}`" in parsed.described for name, value in check.items() if name != "breaks")


@pytest.mark.parametrize(
    "line",
    ["a" * 60 + "!", ("a" * 22 + "!;") * 300, "a|" * 50_000, "a=(" * 50_000, "$(" * 50_000, "eval " * 9000, "\0\ud800"],
    ids=range(7),
)
def test_no_pattern_and_no_line_hangs_the_judge(line):
    slow = rule({"command": "(a|aa)+(a|aa)+$", "breaks": "aa", "fine": "b"})
    began = time.process_time()
    assert rule(NPM) in judge(act("command", f"npm test\n{line}"), [slow, rule(NPM)])
    assert time.process_time() - began < 2


def test_without_the_parser_only_checks_on_files_hold(monkeypatch):
    monkeypatch.setattr("afterword.checks.shell.has_parser", lambda: False)
    with pytest.raises(InvalidInput, match="needs tree-sitter"):
        Check.parse(NPM)
    assert stops(ENV, "read", ".env") and not stops(ENV, "command", "cat .env")


def test_the_parser_and_the_pattern_engine_are_loaded_only_when_needed():
    code = f"import sys; sys.path[:0] = {sys.path!r}; import afterword.checks; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"regex", "tree_sitter", "jinja2", "pydantic"} & set(loaded)
