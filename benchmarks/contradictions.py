"""How often a save names a close fact: when one has gone out of date, and when none has.

python benchmarks/contradictions.py HISTORIES
"""

import argparse
import itertools
import json
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from measure import ROOT

from afterword import Memory, config

FACTS_IN_A_CAPTURE = 3


@contextmanager
def store():
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder, Path(folder) / "home") as memory:
        memory.record("The model is loaded, as it is in a server.")
        memory.reindex()
        yield memory


def as_fact(record):
    return {name: record[name] for name in ("text", "kind", "why", "cues")}


def outdated(background):
    """Of the invented updates, the share whose old fact the reply names."""
    pairs = [json.loads(line) for line in (ROOT / "benchmarks/data/updates.jsonl").read_text().splitlines()[1:]]
    with store() as memory:
        for record in background:
            memory.remember(**as_fact(record))
        old = [memory.remember(pair["old"]) for pair in pairs]
        memory.reindex()
        reports = [memory.save({"facts": [{"text": pair["new"]}]}, dry_run=True) for pair in pairs]
    named = [fact.id in [one.id for one in report.close] for fact, report in zip(old, reports, strict=True)]
    return sum(named) / len(pairs)


def replayed(projects):
    """Real projects' facts, all of which hold together, saved a few at a time in the order in which they came."""
    reports = []
    for project in projects:
        with store() as memory:
            for _, day in itertools.groupby(project["records"], key=lambda record: record["date"]):
                facts = [as_fact(record) for record in day]
                for start in range(0, len(facts), FACTS_IN_A_CAPTURE):
                    reports.append(memory.save({"facts": facts[start : start + FACTS_IN_A_CAPTURE]}))
    named = sum(bool(report.close) for report in reports)
    return len(reports), named / len(reports)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", type=Path, help="real projects' facts, as for histories.py")
    projects = json.loads(parser.parse_args().histories.read_bytes())["projects"]
    english = max((one for one in projects if one["language"] == "en"), key=lambda one: len(one["records"]))
    print("| Model | Outdated fact named | Captures | Named one anyway |")
    print("|---|---|---|---|")
    for model in (config.Settings().recall.model, "none"):
        os.environ["AFTERWORD_RECALL_MODEL"] = model
        named = outdated(english["records"])
        captures, noisy = replayed(projects)
        print(f"| {model} | {named:.2f} | {captures} | {noisy:.2f} |", flush=True)


if __name__ == "__main__":
    main()
