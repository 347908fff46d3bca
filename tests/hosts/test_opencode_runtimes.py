"""OpenCode's plugin, loaded through its link on Bun, as in the CLI, and on Node, as in the desktop app."""

import json

import pytest

from afterword.setup.installers.opencode import INSTALLER
from rig import oh_my_pi
from rig.pythons import from_conda

pytestmark = pytest.mark.slow
FACT = "The API listens on port 4000."
SERVER = """
const sent = [], sessionID = "ses_1", system = [];
const tokens = { input: 1, output: 1, reasoning: 0, cache: { read: 0, write: 0 } };
const messages = [{ info: { role: "user" }, parts: [] }, { info: { role: "assistant", tokens }, parts: [] }];
const session = {
  get: async () => ({ data: {} }),
  messages: async () => ({ data: messages }),
  promptAsync: async ({ body }) => sent.push(body.parts[0].metadata.afterword),
};
const client = { session, tui: { showToast: async () => {} } };
const hooks = await (await import(process.argv[2])).default({ client, directory: process.cwd() });
await hooks["experimental.chat.system.transform"]({ sessionID }, { system });
await hooks["chat.message"]({ sessionID }, { message: {}, parts: [{ id: "1", type: "text", text: "Move it" }] });
await hooks["tool.execute.after"]({ tool: "write", sessionID, args: { filePath: "a.py" } }, { output: "" });
const found = await hooks.tool.memory_search.execute({ query: "port" }, { sessionID });
await hooks.event({ event: { type: "session.idle", properties: { sessionID } } });
await hooks.dispose();
console.log(JSON.stringify([system.join(), found, sent]));
"""


@pytest.mark.parametrize(("runtime", "sent"), [("bun", []), ("node", ["capture"])])
def test_the_plugin_briefs_and_serves_and_only_the_desktop_app_is_attended(machine, memory, runtime, sent):
    program = (
        from_conda("nodejs", "24") / "node" if runtime == "node" else min(oh_my_pi.fetch().glob("@oven/*/bin/bun"))
    )
    memory.remember(FACT)
    INSTALLER.install(machine.plugin, dry_run=False)
    (server := machine.folder / "server.mjs").write_text(SERVER)
    link = machine.user_home / ".config" / "opencode" / "plugins" / "afterword.ts"
    done = machine.run(program, server, link, OPENCODE_CLIENT="desktop", AFTERWORD_CAPTURE_THRESHOLD="2")
    assert (done.returncode, done.stderr) == (0, "")
    briefing, found, prompts = json.loads(done.stdout)
    assert (FACT in briefing, FACT in found, prompts) == (True, True, sent)
