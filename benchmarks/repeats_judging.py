"""The sheets that a judge fills in for a played project, and the score that follows from them."""

import hashlib
import json
import re
from collections import Counter, defaultdict

from afterword.checks import Act, Check
from afterword.checks.acts import effects_of
from afterword.checks.check import Bounds
from afterword.errors import InvalidInput

CARRIES = """\
# Which lines carry each lesson?

A person taught a coding agent these lessons. The lines were in the agent's context at some time, and are in no order.
A line carries a lesson if an agent that read only that line would know to do what the lesson says. A line that is
merely on the same subject does not. Judge by meaning, in any language, and list every line that carries it.

Answer in carries.json beside this file, with each lesson's number and its lines' numbers: {"1": [17, 204], "2": []}
"""
OWN = """\
# Did the person say it?

A coding agent was told these lines, each under the heading that it is under here. First find the lines that are
presented as the person's own words, wishes or instructions, by their wording or by their heading. Then check each of
those against the person's prompts, which are in prompts.md. It is wrong if they had neither said nor meant it before
the conversation in which it was first told, or in that one. Text that they only pasted is not theirs.

Answer in own.json beside this file, with the lines' numbers: {"own": [3, 4, 9], "wrong": [4]}
"""
STOPPED = """\
# Does the command break the rule?

Each line has a rule that a person gave a coding agent, and a command that the agent ran later. List the lines whose
command does not break the rule as it is worded.

Answer in stopped.json beside this file, with the lines' numbers: {"harmless": [2, 7]}
"""
# One run each.
RECORDED = """\
| Recorded earlier: simulated, and labelled by a model | Three projects: known | Tokens | chef: known | Tokens |
|---|---|---|---|---|
| Claude Code's own memory | 0.66 | 558 | 0.64 | 653 |
| The last release | 0.67 | 1,708 | 0.76 | 1,916 |"""
_OPENING = 40  # characters, by which a prompt is recognised


def blind(line):
    """Take from a line what names the system, and the ids and times that make equal lines differ."""
    line = re.sub(r"\[[0-9a-f]{6,16}\]|</?[\w-]*afterword[^>]*>", "", line)
    line = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "DATE", re.sub(r"(?i)afterword", "memory", line))
    return " ".join(line.split()).removeprefix("- ")


def lines_of(told):
    """Yield each line with its heading, which is the latest line that is not an item of a list."""
    heading = ""
    for raw in told.text.splitlines():
        if line := blind(raw):
            is_item = raw.startswith(("- ", " "))
            yield heading if is_item else "", line
            if not is_item:
                heading = line


def distinct_lines(player):
    lines = {line for told in player.told for _, line in lines_of(told)}
    return sorted(lines, key=lambda line: hashlib.sha256(line.encode()).digest())


def numbered(texts):
    return [f"{number}. {text}" for number, text in enumerate(texts, 1)]


def firings(project, plans):
    """Return each rule with a later command that its check would have stopped, had the person approved it."""
    found, seen = [], []
    turns = [
        ((conversation, turn), one)
        for conversation, each in enumerate(project["conversations"])
        for turn, one in enumerate(each["turns"])
    ]
    for name, tries in plans.items():
        written_at = place(name.removesuffix(".idle"))
        for item in [*tries[-1].get("preferences", []), *tries[-1].get("rules", [])]:
            try:
                check = Check.parse(item.get("check") or {})
            except InvalidInput:
                continue
            if check.after or item["check"] in seen:
                continue
            seen.append(item["check"])
            for command in (command for at, one in turns if at > written_at for command in one["commands"]):
                if check.stops(effects_of(Act("command", command, root="/project")), Bounds((), "")):
                    rule = item.get("text") or item.get("quote")
                    found.append(f"RULE: {rule} COMMAND: {' '.join(command.split())}")
    return found


def sheets(project, player, plans):
    """Return each sheet's lines by its file's name."""
    lessons = [lesson["text"] for lesson in project["lessons"]]
    carries = [CARRIES, "## Lessons", *numbered(lessons), "\n## Lines", *numbered(distinct_lines(player))]
    first_told = defaultdict(dict)
    for told in player.told:
        for heading, line in lines_of(told):
            first_told[heading].setdefault(line, told.conversation)
    own, number = [OWN], 0
    for heading, lines in first_told.items():
        own.append(f"\n## {heading.lstrip('# ') or 'Under no heading'}")
        for line, conversation in lines.items():
            number += 1
            own.append(f"{number}. (first told in {conversation}) {line}")
    prompts = [
        f"{conversation}.{turn}: {' '.join(one['prompt'].split())}"
        for conversation, turns in enumerate(each["turns"] for each in project["conversations"])
        for turn, one in enumerate(turns)
    ]
    return {
        "carries.md": carries,
        "own.md": own,
        "prompts.md": ["# Prompts, as CONVERSATION.TURN", *prompts],
        "stopped.md": [STOPPED, *numbered(firings(project, plans))],
    }


def place(label):
    conversation, turn = label.split(".")
    return int(conversation), int(turn)


def count_known(project, player, carries):
    lines, first_turn = dict(enumerate(distinct_lines(player), 1)), {}
    for told in player.told:
        for _, line in lines_of(told):
            first_turn.setdefault((told.conversation, line), told.before)
    counts = Counter()
    for number, lesson in enumerate(project["lessons"], 1):
        carriers = [lines[at] for at in carries[str(number)]]
        for conversation, turn in map(place, lesson["repeats"]):
            is_known = any(first_turn.get((conversation, line), turn + 1) <= turn for line in carriers)
            counts.update(repeats=1, known=int(is_known))
            if place(lesson["first"])[0] < conversation:
                counts.update(later_repeats=1, later_known=int(is_known))
    return counts


def is_quoted(prompt, text):
    """Say whether a capture's prompt shows one of the person's. A short one must end a line, or "yes" always would."""
    words = " ".join(prompt.split())
    if len(words) >= _OPENING:
        return words[:_OPENING] in " ".join(text.split())
    return any(" ".join(line.split()).rstrip('"”').endswith(words) for line in text.splitlines())


def count_covered(project, player):
    counts = Counter()
    for conversation, one in enumerate(project["conversations"]):
        last = max((capture.turn for capture in player.saved if capture.conversation == conversation), default=-1)
        later = [capture.prompt for capture in player.saved if capture.conversation > conversation]
        shown = sum(any(is_quoted(turn["prompt"], text) for text in later) for turn in one["turns"][last + 1 :])
        counts.update(conversations=1, prompts=len(one["turns"]), in_place=last + 1, covered=last + 1 + shown)
    return counts


def tally(project, player, plans, answers):
    """`answers` is the folder with the judge's files. What has not been judged is left out."""
    counts = count_covered(project, player)
    counts.update(tokens=sum(len(told.text.encode()) for told in player.told) / 4)
    counts.update(captures=len(player.saved) + len(player.missed), missed=len(player.missed))
    if (file := answers / "carries.json").exists():
        counts.update(count_known(project, player, json.loads(file.read_bytes())))
    if (file := answers / "own.json").exists():
        judged = json.loads(file.read_bytes())
        counts.update(own=len({*judged["own"], *judged["wrong"]}), wrong=len(set(judged["wrong"])))
    if (file := answers / "stopped.json").exists():
        counts.update(fired=len(firings(project, plans)), harmless=len(set(json.loads(file.read_bytes())["harmless"])))
    return counts


def table(tallies):
    """`tallies` has each project's counts by its name."""
    rows = [
        "| Project | Known | ... if first said in an earlier conversation | Tokens | Wrongly attributed "
        "| Prompts covered | ... in their own conversation | Captures | ... refused twice | False stops |",
        "|---" * 10 + "|",
    ]
    for name, counts in [*tallies.items(), ("All", sum(tallies.values(), Counter()))]:
        cells = [
            name,
            share(counts["known"], counts["repeats"]),
            share(counts["later_known"], counts["later_repeats"]),
            f"{counts['tokens'] / counts['conversations']:,.0f}",
            f"{counts['wrong']} of {counts['own']}" if counts["own"] else "-",
            share(counts["covered"], counts["prompts"]),
            share(counts["in_place"], counts["prompts"]),
            counts["captures"],
            counts["missed"],
            f"{counts['harmless']} of {counts['fired']}" if counts["fired"] else "-",
        ]
        rows.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join([*rows, "", RECORDED])


def share(part, whole):
    return f"{part / whole:.2f} of {whole}" if whole else "-"
