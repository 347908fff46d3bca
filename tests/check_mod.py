"""Check the mod with Claude Code's validator, tsc and Biome.

Its types come from the real Claude Code, which writes them beside a mod that it loads, here on a scratch machine.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from afterword.bootstrap.staging import stage
from rig.claude import Claude
from rig.downloads import ENVIRONMENT, from_npm
from rig.machine import Machine
from rig.terminal import wait_for

TYPESCRIPT, BIOME = "7.1.2", "2.6.12"
STYLE = ["--indent-style=space", "--line-width=120", "--error-on-warnings"]


def main():
    tools = from_npm(f"mod-{TYPESCRIPT}-{BIOME}", f"typescript@{TYPESCRIPT}", f"@biomejs/biome@{BIOME}") / ".bin"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        plugin = Path(folder) / "plugin"
        stage(plugin)
        claude = Claude(Machine(Path(folder), plugin))
        with claude.terminal() as terminal:
            assert wait_for((plugin / "tsconfig.json").exists), terminal.screen
        validated = claude.cli("plugin", "validate", plugin / ".claude-plugin" / "plugin.json")
        if validated.returncode:
            print(validated.stdout, validated.stderr, flush=True)
        claude.api.close()
        (plugin / "tsconfig.json").write_text(
            '{"extends": "./.claude-plugin/types/tsconfig.json", "include": [".claude-plugin/types", "hooks/mod.tsx"]}'
        )
        commands = [[tools / "tsc", "-p", "."], [tools / "biome", "ci", *STYLE, "hooks/mod.tsx"]]
        codes = [subprocess.run(command, cwd=plugin, env=ENVIRONMENT).returncode for command in commands]
    return any([validated.returncode, *codes])


if __name__ == "__main__":
    sys.exit(main())
