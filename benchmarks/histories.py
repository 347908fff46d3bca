"""What real conversations are told, through the real hooks and a warm server, beside simpler designs.

python benchmarks/histories.py FILE [--release COMMIT] [--model NAME]

FILE has `projects`, each with a `name`, a `language`, its `records` (id, date, kind, reach, text, why, cues, files) and
its `prompts` in order (conversation, text, and the ids that are `relevant` and `harmless`).
"""

import argparse
import itertools
import json
import math
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import ROOT, hardware

import recall
from afterword import rendering, servers
from afterword.bootstrap.staging import stage
from afterword.text.encoding import estimate_tokens
from afterword.text.languages import content
from afterword.text.terms import stem, terms
from recall_sets import Item
from rig.hooks import HookSession
from rig.machine import Machine

RELEASE = "93c20a3"
LARGE = 100  # facts
UP_FRONT = 0.8
LONG = 300  # characters


class Tally(NamedTuple):
    served: int = 0
    needed: int = 0
    tokens: int = 0
    conversations: int = 0
    wrong: int = 0
    prompts: int = 0


def total(tallies):
    return Tally(*map(sum, zip(*tallies, strict=True)))


def conversations(project):
    return [list(prompts) for _, prompts in itertools.groupby(project["prompts"], lambda one: one["conversation"])]


def play(project, begin):
    """`begin` starts a conversation. It returns what that is told at once, and a function from a prompt to its text."""
    texts = {record["id"]: rendering.line(record["text"]) for record in project["records"]}
    tallies = []
    for prompts in conversations(project):
        context, tell = begin(len(prompts))
        for prompt in prompts:
            added = tell(prompt["text"])
            context += added
            served = sum(texts[id] in context for id in prompt["relevant"])
            wrong = sum(
                text in added for id, text in texts.items() if id not in prompt["relevant"] + prompt["harmless"]
            )
            tallies.append(Tally(served, len(prompt["relevant"]), wrong=wrong, prompts=1))
        tallies.append(Tally(tokens=estimate_tokens(context), conversations=1))
    return total(tallies)


def plan_of(project, has_reach):
    """Dates are shifted so that the last is today."""
    shift = date.today() - max(date.fromisoformat(record["date"]) for record in project["records"])
    fields = ("text", "kind", "why", "cues", "files", *["reach"] * has_reach)
    return {
        "facts": [
            {name: record[name] for name in fields} | {"valid_from": str(date.fromisoformat(record["date"]) + shift)}
            for record in project["records"]
        ]
    }


@contextmanager
def serving(machine):
    """The real MCP server, once it has loaded its model."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*machine.command, "mcp"], cwd=machine.project, env=machine.env, **pipes) as server:
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "0"}}
        search = {"name": "memory_search", "arguments": {"query": "load the model"}}
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": search},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            assert "id" not in message or "result" in json.loads(server.stdout.readline())
        while not servers.listed(machine.home):
            time.sleep(0.05)
        yield


def through_hooks(project, plugin, model, has_reach=True):
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Path(scratch), plugin)
        hub = os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
        machine.env |= {"AFTERWORD_RECALL_MODEL": model, "HF_HOME": hub, "HF_HUB_OFFLINE": "1"}
        for arguments, text in ((["save", "-"], json.dumps(plan_of(project, has_reach))), (["reindex"], "")):
            done = machine.afterword(*arguments, input=text)
            assert done.returncode == 0, done.stderr

        def begin(_):
            session = HookSession(machine, in_process=False)
            return session.start()["additionalContext"], session.prompt

        with serving(machine):
            return play(project, begin)


def top_k(project, system, tokens):
    """No briefing. Each prompt gets the best facts that it lacks: the first with most of the tokens, like ours."""
    items = [
        Item(one["id"], "\n".join([one["text"], one["why"] or "", *one["cues"]]), "") for one in project["records"]
    ]
    lines = {one["id"]: f"- {rendering.line(one['text'])} {one['why'] or ''}\n" for one in project["records"]}
    with system(items) as (search, _):

        def begin(length):
            given, room = set(), tokens * 4 * UP_FRONT

            def tell(prompt):
                nonlocal room
                room, added = room + tokens * 4 * (1 - UP_FRONT) / length, ""
                for id in (id for id in search(prompt, len(items)) if id not in given):
                    if len((added + lines[id]).encode()) > room:
                        break
                    given.add(id)
                    added += lines[id]
                room -= len(added.encode())
                return added

            return "", tell

        return play(project, begin)


@contextmanager
def fusion(items):
    """The cosine's z-score on the whole prompt, plus half of its BM25 score over that score's deviation."""
    texts = ["\n".join([item.text, *item.cues]) for item in items]
    vectors, words = recall.embedder().embed(texts), [set(map(stem, terms(text))) for text in texts]
    holders = Counter(word for some in words for word in some)
    stretch = 0.85 + 0.15 * np.array([len(text) for text in texts]) / np.mean([len(text) for text in texts])

    def search(prompt, limit):
        asked, cosines = set(map(stem, content(prompt))), vectors @ recall.embedder().embed_query(prompt)
        rarities = [sum(math.log((len(items) + 20) / (holders[word] + 0.5)) for word in asked & some) for some in words]
        keywords = np.array(rarities) / stretch
        scores = cosines / cosines.std() + 0.5 * keywords / (keywords.std() or 1)
        return [items[at].id for at in np.argsort(-scores)[:limit]]

    yield search, None


def ranking(project, system):
    """For each prompt that needs a fact: whether it is long, and the share of its facts in a search's top 10."""
    items = [Item(one["id"], one["text"], one["kind"], tuple(one["cues"])) for one in project["records"]]
    with system(items) as (search, _):
        asked = [(one["text"], set(one["relevant"])) for one in project["prompts"] if one["relevant"]]
        return [(len(text) > LONG, len(wanted.intersection(search(text, 10))) / len(wanted)) for text, wanted in asked]


def plugin_at(commit, folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], stdout=subprocess.PIPE, check=True).stdout
    (file := folder / "release.tar").write_bytes(archive)
    with tarfile.open(file) as opened:
        opened.extractall(folder / "release", filter="data")
    (folder / "release" / ".runtime").write_text(sys.executable + "\n")
    return folder / "release"


def row(name, tallies):
    one = total(tallies)
    figures = f"{one.served / one.needed:.2f} | {one.tokens / one.conversations:,.0f} | {one.wrong / one.prompts:.1f}"
    return f"{name} | {figures}" if name else figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--release", default=RELEASE, help="the commit to compare with, or none")
    parser.add_argument("--model", default=recall.MODEL, help="for our rows. The baselines keep the default")
    arguments = parser.parse_args()
    projects, model = json.loads(arguments.file.read_bytes())["projects"], arguments.model
    recall.embedder()  # downloads the default model
    with tempfile.TemporaryDirectory() as scratch:
        (plugin := Path(scratch) / "plugin").mkdir()
        stage(plugin)
        ours = [through_hooks(project, plugin, model) for project in projects]
        results = {"Afterword": ours}
        if arguments.release != "none":
            released = plugin_at(arguments.release, Path(scratch))
            results["... with no reach given"] = [through_hooks(one, plugin, model, False) for one in projects]
            results["The release"] = [through_hooks(one, released, model, False) for one in projects]
    for name, system in recall.baselines().items():
        spent = (tally.tokens / tally.conversations for tally in ours)
        results[f"{name}, top k"] = [top_k(one, system, tokens) for one, tokens in zip(projects, spent, strict=True)]

    is_large = [len(project["records"]) > LARGE for project in projects]
    print(f"{hardware()}\n\n| Design | Large: served | Tokens | Wrong | All: served | Tokens | Wrong |")
    print("|---|---|---|---|---|---|---|")
    for name, tallies in results.items():
        large = list(itertools.compress(tallies, is_large)) or tallies
        print(f"| {row(name, large)} | {row('', tallies)} |")
    print("\n| Project | Served | Tokens | Wrong |\n|---|---|---|---|")
    for project, tally in zip(projects, ours, strict=True):
        print(f"| {row(project['name'] + ', ' + project['language'], [tally])} |")
    print("\n| Recall@10 | Every prompt | Long ones |\n|---|---|---|")
    for name, system in {"A search": partial(recall.afterword, model=model, cues=True), "Plain fusion": fusion}.items():
        shares = [one for project in projects for one in ranking(project, system)]
        means = np.mean([share for _, share in shares]), np.mean([share for is_long, share in shares if is_long])
        print(f"| {name} | {means[0]:.2f} | {means[1]:.2f} |")


if __name__ == "__main__":
    main()
