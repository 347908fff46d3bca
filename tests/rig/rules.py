"""Rules with checks, for the tests of what they stop."""

PNPM = "Use pnpm, not npm."
NO_NPM = {"command": r"npm\b", "breaks": "npm install", "fine": "pnpm install"}
NO_SECRETS = {"read": ".env", "breaks": ".env", "fine": ".env.example"}
NO_TODO = {"path": "*.txt", "adds": "TODO", "breaks": "TODO: later", "fine": "done"}
TESTS_AFTER = {"after": "*.txt", "run": r"echo tested\b", "breaks": "a.txt", "fine": "echo tested"}


def propose(memory, text=PNPM, check=NO_NPM, **fields):
    memory.save({"rules": [{"text": text, "why": "The lock file is pnpm's.", "check": check, **fields}]})
    return next(rule for rule in memory.rules("pending") if rule.text == text)


def approve(memory, text=PNPM, check=NO_NPM, **fields):
    return memory.approve(propose(memory, text, check, **fields).id)


def fake_package_managers(machine):
    """Put an `npm` and a `pnpm` on the path that only leave a file. Returns a function that lists those that ran."""
    folder = machine.folder / "package-managers"
    folder.mkdir()
    for name in ("npm", "pnpm"):
        (folder / name).write_text(f'#!/bin/sh\n[ "$1" != install ] || : >"{folder}/{name}.ran"\n')
        (folder / name).chmod(0o755)
    machine.env["PATH"] = f"{folder}:{machine.env['PATH']}"
    return lambda: sorted(file.stem for file in folder.glob("*.ran"))
