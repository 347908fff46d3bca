"""The tokens that the plugin adds to every session: the real Claude Code's first request, with it and without.

Hosts do not expose their tokenizer, so this prints an estimate from bytes, and a count by the GPT-2 tokenizer.
"""

import json
import tempfile
from pathlib import Path

import measure  # noqa: F401  (it puts the project on the path)
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from afterword.bootstrap.staging import stage
from afterword.text.encoding import estimate_tokens
from rig.claude import Claude
from rig.machine import Machine


def texts(value):
    if isinstance(value, dict):
        return [value["text"]] if "text" in value else texts(value.get("content", []))
    return [value] if isinstance(value, str) else [text for item in value for text in texts(item)]


def as_read(request):
    tools = [json.dumps(tool, separators=(",", ":")) for tool in request.body["tools"]]
    return "\n".join([*tools, *texts(request.body["system"]), *texts(request.messages)])


def main():
    with tempfile.TemporaryDirectory() as scratch:
        stage(plugin := Path(scratch) / "plugin")
        claude = Claude(Machine(Path(scratch), plugin))
        with claude.terminal() as terminal:
            (ours,) = claude.turn(terminal, "hello", "Hello.")
        claude.args = []
        with claude.terminal(connect=False) as terminal:
            (plain,) = claude.turn(terminal, "hello", "Hello.")
        claude.api.close()
    tokenizer = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json")).compile()
    for name, count in (("estimated", estimate_tokens), ("GPT-2", lambda text: len(tokenizer.encode(text).ids))):
        print(f"{name}: {count(as_read(ours)) - count(as_read(plain))} tokens")


if __name__ == "__main__":
    main()
