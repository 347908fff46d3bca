"""Check the mod with Claude Code's validator, and all TypeScript with tsc and Biome.

The mod's types come from the real Claude Code, which writes them beside a mod that it loads, here on a scratch machine.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from afterword.bootstrap.staging import stage
from rig import oh_my_pi
from rig.claude import Claude
from rig.downloads import ENVIRONMENT, from_npm
from rig.machine import Machine
from rig.terminal import wait_for

TYPESCRIPT, BIOME = "7.1.2", "2.6.12"
STYLE = ["--indent-style=space", "--line-width=120", "--error-on-warnings"]
NODE_TYPES, OPENCODE_TYPES = "26.6.12", "1.19.6"
PLUGINS = ["hooks/bridge.ts", "hooks/opencode/conversation.ts", "hooks/opencode/index.ts", "hooks/oh-my-pi/index.ts"]
# Node runs only what is JavaScript once its types are stripped.
AS_ON_NODE = "--erasableSyntaxOnly --verbatimModuleSyntax --allowImportingTsExtensions --module preserve --types node"


def check_plugins(tools, folder):
    """The plugins for OpenCode and Oh-My-Pi, against those hosts' own types."""
    packages = f"@opencode-ai/plugin@{OPENCODE_TYPES}", f"@types/node@{NODE_TYPES}"
    types = from_npm(f"plugin-types-{OPENCODE_TYPES}-{NODE_TYPES}", *packages)
    shutil.copytree(Path(__file__).parents[1] / "hooks", folder / "hooks")
    for name in PLUGINS:  # its first line turns the checking off, for Claude Code's validator
        (folder / name).write_text("\n" + (folder / name).read_text().partition("\n")[2])
    (folder / "node_modules").symlink_to(types)
    (folder / "hooks" / "oh-my-pi" / "node_modules").symlink_to(oh_my_pi.fetch())
    tsc = [tools / "tsc", "--noEmit", "--strict", "--skipLibCheck", "--target", "esnext", *AS_ON_NODE.split()]
    commands = [tsc, [tools / "biome", "lint", "--error-on-warnings"]]
    return [subprocess.run([*command, *PLUGINS], cwd=folder, env=ENVIRONMENT).returncode for command in commands]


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
        codes += check_plugins(tools, Path(folder) / "others")
    return any([validated.returncode, *codes])


if __name__ == "__main__":
    sys.exit(main())
