"""Measures redaction beside detect-secrets: what it catches, what it leaves alone, and what it costs.

    python benchmarks/redaction.py [--show] [--text FOLDER]

A line of data is one case. ⟦ ⟧ marks a secret and ⏎ a line break. A slot in single angle quotes is filled from a seed:
`a32` is 32 characters of the alphabet `a`, `i` is a UUID, and `w` is a password such as people choose.
"""

import argparse
import random
import re
import resource
import statistics
import string
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from measure import ROOT, hardware

from afterword.text.redaction import redact, removals

DATA = ROOT / "benchmarks/data/redaction"
ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "a": ALPHANUMERIC,
    "b": ALPHANUMERIC + "+/",
    "u": ALPHANUMERIC + "-_",
    "p": ALPHANUMERIC + "!@#$%^&*()-_=+;",
    "l": string.ascii_lowercase + string.digits,
    "U": string.ascii_uppercase + string.digits,
    "h": "0123456789abcdef",
    "H": "0123456789ABCDEF",
    "d": string.digits,
}
WORDS = ("winter", "dragon", "orchid", "falcon", "maple", "tiger", "harbor", "copper", "monkey", "velvet")
AWKWARD_PIECES = (
    *("password=", 'token="', "key ", "://a:b@", "sk-", "eyJ", "mysql ", "<secret>", "a|token\n", "x9_Q"),
    *("login tiger42 ", "a=b1,", "Ab1!x9Q\n", 'db_pass = "tiger42"and '),
)
HOOK_TEXTS = {
    "a prompt": "Why does the export job fail when the list is empty? Add a test for it.",
    "a command": "cd /srv/app && git diff origin/main -- src/billing/export_invoices.py | head -50",
    "a command with ids": "git show 3f9c2ab41d7e -- src/migrations/0042_add_invoice_index.py",
    "a prompt about tokens": "The token refresh fails after login, and the password form shows no error.",
    "a command with a secret": "DB_PASSWORD=" + "orchid2291 ./manage.py migrate",
}


def chosen_password(chance):
    word, other, number = chance.choice(WORDS), chance.choice(WORDS), chance.randrange(10, 3000)
    disguised = word.translate(str.maketrans("aeio", "@310")).title()
    generated = "".join(chance.choices(ALPHANUMERIC, k=14))
    shapes = [f"{word}{number}", f"{word.title()}{number}!", f"{disguised}#{number}", f"{word}-{other}-{number}"]
    return chance.choice([*shapes, f"{word.title()}{other.title()}{number}", generated])


def cases(name, seed=0):
    """Each case's text, and the secrets in it."""
    chance = random.Random(f"{name} {seed}")

    def fill(slot):
        if slot[1] == "i":
            return str(uuid.UUID(int=chance.getrandbits(128), version=4))
        if slot[1] == "w":
            return chosen_password(chance)
        return "".join(chance.choices(ALPHABETS[slot[1]], k=int(slot[2])))

    for line in (DATA / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        marked = re.sub(r"‹(\w)(\d*)›", fill, line).replace("⏎", "\n")
        yield re.sub("[⟦⟧]", "", marked), re.findall("(?s)⟦(.*?)⟧", marked)


def is_caught(text, secrets, redacted):
    """No four neighbouring characters of a secret are left, unless the text has them elsewhere too."""
    around = re.sub("|".join(map(re.escape, secrets)), "[redacted]", text)
    pieces = (secret[at : at + 4] for secret in secrets for at in range(len(secret) - 3))
    return not any(piece in redacted and piece not in around for piece in pieces)


def detect_secrets_flags(text):
    """With its default plugins and filters, less the one that asks vendors whether a key is live."""
    from detect_secrets import SecretsCollection
    from detect_secrets.settings import default_settings

    with tempfile.TemporaryDirectory() as folder, default_settings() as settings:
        settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
        file, found = Path(folder, "note"), SecretsCollection()
        file.write_text(text, encoding="utf-8")
        found.scan_file(str(file))
        return bool(found)


def accuracy(name, show, seeds=5):
    secret = [case for seed in range(seeds) for case in cases(f"{name}-secrets", seed)]
    ordinary = [text for seed in range(seeds) for text, _ in cases(f"{name}-ordinary", seed)]
    missed = [text for text, secrets in secret if not is_caught(text, secrets, redact(text))]
    mangled = [text for text in ordinary if redact(text) != text]
    print(f"{name}: {len(secret) // seeds} secrets and {len(ordinary) // seeds} ordinary texts, filled {seeds} times")
    caught, untouched = 1 - len(missed) / len(secret), 1 - len(mangled) / len(ordinary)
    print(f"  Afterword       caught {caught:.1%}, untouched {untouched:.1%}")
    for text in dict.fromkeys(missed + mangled) if show else ():
        print(f"    {text[:110]!r} -> {redact(text)[:110]!r}")
    try:
        caught = statistics.mean(detect_secrets_flags(text) for text, _ in secret)
        untouched = statistics.mean(not detect_secrets_flags(text) for text in ordinary)
        print(f"  detect-secrets  caught {caught:.1%}, untouched {untouched:.1%}")
    except ImportError:
        print("  detect-secrets is not installed")


def real_text(folder, show, sample=1500):
    files = sorted(file for ending in ("*.py", "*.md", "*.rst", "METADATA") for file in Path(folder).rglob(ending))
    lines = near = found = 0
    for file in random.Random(0).sample(files, min(sample, len(files))):
        text = file.read_text(encoding="utf-8", errors="replace")[:100_000]
        lines += text.count("\n")
        near += len(re.findall(r"(?im)^.*?(?:passw|secret|token|key|auth|credential)", text))
        for removal in removals(text):
            found += 1
            if show:
                at = text.find(removal.text)
                print(f"    {file.name}: {removal.kind}: {text[max(0, at - 40) : at]!r} {removal.text[:50]!r}")
    print(f"{found} removals from {lines:,} lines, of which {near:,} have a secret's name")


def cold_cost(runs=21):
    """CPU time to import and redact in a new process that has `re` and `typing`, as a hook does."""
    program = (
        "import re, sys, time, typing; sys.path.insert(0, sys.argv[1]); import afterword; at = time.process_time()\n"
        "from afterword.text.redaction import redact; redact(sys.argv[2]); print(time.process_time() - at)"
    )
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for _ in range(runs):
        subprocess.run([sys.executable, "-I", "-S", "-c", "pass"], check=True)
    bare = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])) / runs
    for name, text in HOOK_TEXTS.items():
        command = [sys.executable, "-I", "-S", "-c", program, str(ROOT / "runtime"), text]
        cost = statistics.median(float(subprocess.check_output(command)) for _ in range(runs))
        print(f"{name}: {cost / bare:.2f} bare starts ({cost * 1000:.1f} ms)")


def growth():
    """The worst growth over texts made of one awkward piece. Linear is 4, and quadratic 16."""
    ratios = []
    for unit in AWKWARD_PIECES:
        times = []
        for size in (100_000, 400_000):
            started = time.process_time()
            redact(unit * (size // len(unit)))
            times.append(time.process_time() - started)
        ratios.append((times[1] / times[0], unit))
    print("Four times the text takes at most {:.1f} times as long, for {!r}".format(*max(ratios)))


def density(size=200_000):
    """What a text that is nothing but passwords costs, beside as much of the manual."""
    chance, times = random.Random(0), {}
    texts = {"manual": "".join(file.read_text(encoding="utf-8") for file in sorted(ROOT.glob("docs/*.md"))) * 3}
    for form in ("DB_PASSWORD={}\n", "The password for staging is {}. ", "postgres://app:{}@db/app "):
        texts[form] = "".join(form.format(chosen_password(chance)) for _ in range(size // len(form)))
    for name, text in texts.items():
        redact(text[:size])  # so that no pattern is compiled in the time that is measured
        started = time.process_time()
        redact(text[:size])
        times[name] = time.process_time() - started
        print(f"{name!r}: {times[name] / times['manual']:.1f} times the manual")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print each mistake, or each removal from --text")
    parser.add_argument("--text", metavar="FOLDER", help="count removals from a sample of its source and docs instead")
    arguments = parser.parse_args()
    if arguments.text:
        real_text(arguments.text, arguments.show)
    else:
        print(hardware())
        for file in sorted(DATA.glob("*-secrets.txt")):
            accuracy(file.stem.removesuffix("-secrets"), arguments.show)
        cold_cost()
        growth()
        density()
