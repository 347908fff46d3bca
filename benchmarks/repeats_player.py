"""Plays one project's conversations through the real hooks in this process, and stops at each capture."""

import hashlib
import json
import os
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import NamedTuple

from measure import ROOT

from afterword import clock, system
from afterword.home import Home
from afterword.hosts.claude_code import TOOL_PREFIX
from afterword.index import maintenance
from afterword.server import prompts
from afterword.server.toolbox import Reply, Toolbox
from afterword.server.tools import tools
from afterword.sessions import state
from afterword.text.encoding import estimate_tokens
from rig.hooks import HookSession
from rig.machine import Machine, commit

TRIES = 2
# The data has dates and no times, so these are made up. All are in seconds.
DAY_STARTS, BETWEEN_CONVERSATIONS, TO_TYPE, PER_CALL = 9 * 3600, 1200, 180, 10
# The data's `activity` counts a prompt as 2, an edit as 3 and any other call as 1.
PROMPT_WEIGHT, EDIT_WEIGHT = 2, 3
# It has no token counts either. These size the conversation, which the budget for background captures depends on.
FIXED_TOKENS, TOKENS_PER_CALL, OUTPUT_PER_CALL, PLAN_TOKENS = 20_000, 700, 150, 400


class Told(NamedTuple):
    conversation: int
    before: int  # the first turn that the person typed with this in the agent's context
    text: str


class Capture(NamedTuple):
    conversation: int
    turn: int
    span: str
    prompt: str
    ticket: dict | None = None  # a fork's
    is_idle: bool = False

    @property
    def name(self):
        return f"{self.conversation}.{self.turn}{'.idle' if self.is_idle else ''}"


def seed_ids(seed):
    """Make `os.urandom` repeatable. Each size has its own series, so a new use of one size moves no ids of another."""
    drawn = Counter()

    def urandom(size):
        drawn[size] += 1
        return hashlib.shake_128(f"{seed} {size} {drawn[size]}".encode()).digest(size)

    os.urandom = urandom


def _edits(turn):
    return sum(tool != "Read" for tool, _ in turn["files"])


def _counts(new, cached, output):
    return {"input_tokens": new, "cache_read_input_tokens": cached, "output_tokens": output}


class Player:
    """It is pickled between steps, so it keeps its place in the project and is given the conversations each time."""

    def __init__(self, folder, model, way="fork"):
        self.way = way
        self.context, self.wake = 0, None  # the conversation's tokens, and when the mod would ask about a silence
        self.machine = Machine(folder, ROOT)
        hub = os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
        self.machine.env |= {"AFTERWORD_RECALL_MODEL": model, "HF_HOME": hub, "TZ": "UTC"}
        self.time, self.conversation, self.turn = 0.0, 0, 0
        self.session = None
        self.waiting, self.tries = None, 0  # the capture that needs a plan
        self.story, self.shown = [], 0  # the conversation as the agent saw it, and how much has been printed
        self.told, self.saved, self.missed = [], [], []

    def take_over_this_process(self):
        os.environ.clear()
        os.environ.update(self.machine.env)
        time.tzset()
        clock.now = self._now
        # A process left at a session's end would run on the real clock. The next start does its work instead.
        system.start_detached = lambda *_, **__: None

    def _now(self):
        self.time += 0.001
        return self.time

    def play(self, conversations):
        """Play on until a capture needs a plan, or to the end."""
        while not self.waiting and self.conversation < len(conversations):
            conversation = conversations[self.conversation]
            seed_ids(f"{self.conversation}.{self.turn if self.session else 'start'}")
            if not self.session:
                self._start(conversation["date"])
            elif self.turn < len(conversation["turns"]):
                self._take_turn(conversation["turns"][self.turn])
            elif self.wake:
                self._go_idle()
            else:
                self._end()

    def _start(self, date):
        morning = datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp() + DAY_STARTS
        self.time = max(morning, self.time + BETWEEN_CONVERSATIONS)
        with self.machine.memory() as memory:
            if self.conversation == 0:
                memory.reindex()  # which fetches the model
            memory.sleep()
        self.session = HookSession(self.machine)
        self.context = 0
        self.story, self.shown = [f"## A new conversation, on {date}"], 0
        self._hear(self.session.start(), before=0)

    def _end(self):
        self.session.send("SessionEnd", reason="prompt_input_exit")
        commit(self.machine.project)
        self.session, self.conversation, self.turn = None, self.conversation + 1, 0

    def _take_turn(self, turn):
        self.time += TO_TYPE
        self.turn += 1
        self.story.append(f"USER: {turn['prompt']}")
        self._hear(self.session.send("UserPromptSubmit", prompt=turn["prompt"]), self.turn)
        self._write_message("user", turn["prompt"])
        self._use_tools(turn)
        self.story.append(f"YOU: {turn['reply']}")
        self._write_message("assistant", turn["reply"])
        if span := self.session.stop(turn["reply"], afterword_can_fork=self.way != "quiet"):
            offer = self.session.last["additionalContext"]
            self.session.write_transcript({"subtype": "stop_hook_summary", "hookAdditionalContext": [offer]})
            self._wait_for_plan(span)
        if self.way != "quiet":
            orders = self.session.relay("turn_over", usage=self._usage(turn))
            self.wake = orders.get("wake") if self.way == "fork" else None
            self._wait_for_fork(orders)

    def _usage(self, turn):
        """Make up a turn's token counts: a request for each call and one for the reply, each read from the cache."""
        calls = max(turn["activity"] - PROMPT_WEIGHT - (EDIT_WEIGHT - 1) * _edits(turn), 0)
        new = estimate_tokens(turn["prompt"] + turn["reply"]) + calls * TOKENS_PER_CALL
        if not self.context:
            new += FIXED_TOKENS
        cached = self.context + calls * (max(self.context, FIXED_TOKENS) + calls * TOKENS_PER_CALL // 2)
        self.context += new
        return _counts(new, cached, calls * OUTPUT_PER_CALL + estimate_tokens(turn["reply"]))

    def _go_idle(self):
        wake, self.wake = self.wake, None
        self.time += wake["seconds"]
        self._wait_for_fork(self.session.relay("idle", ticket=wake["ticket"]), is_idle=True)

    def _wait_for_fork(self, orders, is_idle=False):
        if fork := orders.get("fork"):
            ticket = fork["ticket"]
            self.waiting = Capture(self.conversation, self.turn - 1, ticket["span"], fork["prompt"], ticket, is_idle)

    def _wait_for_plan(self, span):
        """Take the capture's prompt as the server gives it, when a quiet turn searches for `brief:SPAN`."""
        with closing(Toolbox(Home(self.machine.home), self.machine.project)) as server:
            prompt = prompts.offered(server.workspace(self.session.id), span)
        self.waiting = Capture(self.conversation, self.turn - 1, span, prompt)

    def _use_tools(self, turn):
        left = turn["activity"] - PROMPT_WEIGHT - len(turn["commands"])
        for tool, path in turn["files"]:
            file = self._touch(path, is_edit=tool != "Read")
            self._call(tool, path, file_path=str(file))
            left -= 1 if tool == "Read" else EDIT_WEIGHT
        for command in turn["commands"]:
            self._call("Bash", command, command=command)
        for _ in range(left):
            self.time += PER_CALL
            self.session.tool()

    def _call(self, tool, subject, **arguments):
        """Send a call's hooks. Nothing is run, and a call goes ahead whatever they answer, as it did in the data."""
        self.time += PER_CALL
        self.story.append(f"({tool}: {subject})")
        for event in ("PreToolUse", "PostToolUse"):
            self._hear(self.session.send(event, tool_name=tool, tool_input=arguments), self.turn)

    def _touch(self, path, is_edit):
        """Make a stand-in for a file, always inside the scratch project. An edit changes it."""
        parts = [part for part in PurePosixPath(path.lstrip("/")).parts if part not in ("..", ".git")]
        file = self.machine.project.joinpath(*parts)
        with suppress(OSError):  # a name may be a file's in one turn and a folder's in another
            file.parent.mkdir(parents=True, exist_ok=True)
            if is_edit or not file.exists():
                file.write_text(f"{path} at {self.conversation}.{self.turn}\n", encoding="utf-8")
        return file

    def _write_message(self, author, text):
        message = {"role": author, "content": text}
        self.session.write_transcript({"type": author, "timestamp": clock.iso(self.time), "message": message})

    def _hear(self, answer, before):
        if text := answer.get("additionalContext"):
            self.told.append(Told(self.conversation, before, text))
            self.story.append(f"A HOOK ADDED: {text}")

    def save(self, plan):
        """Give the waiting capture its plan, and return the tool's reply. After a first refusal it still waits."""
        capture, arguments = self.waiting, plan | {"span": self.waiting.span}
        self.tries += 1
        seed_ids(f"{capture.name} try {self.tries}")
        self.embed()
        if capture.ticket:
            return self._answer_fork(capture, arguments)
        reply = self.session.call("memory_save", **arguments)
        if reply.is_error and self.tries < TRIES:
            return reply
        after = {}
        if not reply.is_error:
            after = self.session.send("PostToolUse", tool_name=TOOL_PREFIX + "memory_save", tool_input=arguments)
            self.embed()
        if after.get("continue", True):
            self.session.stop(".", continued=True)
        (self.missed if reply.is_error else self.saved).append(capture)
        self.waiting, self.tries = None, 0
        return reply

    def _answer_fork(self, capture, arguments):
        usage = _counts(estimate_tokens(capture.prompt), self.context, PLAN_TOKENS)
        orders = self.session.answer_fork(capture.ticket, arguments, usage=usage)
        if again := orders.get("fork"):
            self.waiting = capture._replace(ticket=again["ticket"])
            return Reply(again["prompt"], is_error=True)
        self.embed()
        with self.machine.memory() as memory:
            is_saved = state.span(memory.workspace.db, capture.span).status == "saved"
        (self.saved if is_saved else self.missed).append(capture)
        self.waiting, self.tries = None, 0
        return Reply(orders.get("line", ""), is_error=not is_saved)

    def embed(self):
        """Do what a warm server does: load the model, and embed what is new."""
        with self.machine.memory() as memory:
            maintenance.upkeep(memory.workspace)

    def show(self, is_whole):
        """Return what the capturing model has: all of it, or else what has not been shown yet."""
        parts = self.story if is_whole else self.story[self.shown :]
        self.shown = len(self.story)
        if is_whole:
            (tool,) = (tool for tool in tools() if tool.name == "memory_save")
            parts = [f"## The tool memory_save\n{tool.description}\n{json.dumps(tool.schema)}", *parts]
        return "\n".join([*parts, f"## Capture {self.waiting.name}", self.waiting.prompt])
