"""A fork's ancestors, from a transcript that is too long to read."""

import json
import random

import pytest

from afterword import transcripts
from afterword.transcripts import claude_code as transcript
from rig.hooks import HookSession

STYLES = {
    "copied under the fork's id": lambda writer, fork: {"sessionId": fork, "session_id": writer},
    "copied as it was": lambda writer, fork: {"sessionId": writer},
    "branched": lambda writer, fork: {"sessionId": fork, "session_id": writer, "forkedFrom": {"sessionId": "parent"}},
}


def rows_by(writer, count, fork="fork", style=STYLES["copied under the fork's id"]):
    return [{"uuid": "1", "timestamp": "2026-01-02T00:00:00Z", **style(writer, fork)}] * count


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(15))
def test_skimming_finds_what_reading_every_row_does(tmp_path, style, seed):
    chance, file = random.Random(seed), tmp_path / "fork.jsonl"
    lines = [json.dumps({"uuid": "0", "timestamp": "2026-01-01T00:00:00Z", "sessionId": "fork"})]
    for writer in ["root", *"abc"[: seed % 4], "parent", "fork"]:
        for row in rows_by(writer, chance.choice([1, 1, 40, 700]), style=STYLES[style]):
            lines.append(json.dumps(row | {"message": "x" * chance.choices([10, 100_000], [200, 1])[0]}))
            lines += chance.choices([[], ['{"type": "mode"}'] * 70, ['{"torn'], [""]], [100, 1, 1, 1])[0]
    file.write_text("\n".join(lines))
    found = transcript.lineage(str(file), "fork")
    assert found == transcript.ancestors(transcripts.read(file), "fork")
    assert set(found[0]) == {"root", *"abc"[: seed % 4], "parent"}


def test_a_long_transcript_is_mostly_skipped(tmp_path):
    file = tmp_path / "fork.jsonl"
    file.write_text("\n".join(map(json.dumps, rows_by("root", 20_000) + rows_by("parent", 30_000))))
    assert len(list(transcripts.skim(file, lambda rows: {row["session_id"] for row in rows}))) < 1500


def test_a_missing_or_empty_transcript_names_nobody(tmp_path):
    (tmp_path / "empty").touch()
    assert [transcript.lineage(str(tmp_path / name), "fork") for name in ("empty", "missing")] == [([], None)] * 2


def test_a_fork_inherits_the_pause_of_a_parent_that_wrote_one_row_among_thousands(machine, session):
    session.command("pause")
    fork = HookSession(machine)
    rows = rows_by("root", 3000, fork.id) + rows_by(session.id, 1, fork.id) + rows_by(fork.id, 2000, fork.id)
    fork.transcript.write_text("\n".join(map(json.dumps, rows)))
    fork.start("fork")
    assert fork.call("memory_save", summary="zebra").is_error
