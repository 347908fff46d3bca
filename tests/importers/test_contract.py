"""What every importer promises."""

import pytest

from afterword.errors import InvalidInput, NotFound, Refused
from afterword.importers import importing
from afterword.importers.job import Watcher

TEXTS = ["The quokka service listens on 4000.", "Zoë’s wombat кэш 🚀 is warm."]


@pytest.fixture(params=importing.SOURCES)
def source(request):
    return request.param


@pytest.fixture
def write(sources, source):
    return getattr(sources, source.replace("-", "_"))


def found(memory):
    return [hit.text for hit in memory.recall("quokka wombat")]


def files_at(path):
    folder = path if path.is_dir() else path.parent
    listed = [path] if path.suffix == ".jsonl" else folder.rglob("*")
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in listed if file.is_file()}


def test_records_become_searchable_in_one_changeset_and_the_source_is_untouched(memory, bring, source, write):
    before = files_at(path := write(TEXTS))
    result = bring(source, path)
    assert (result.added.total(), result.skipped, result.projects) == (2, [], {"project": 2})
    assert all(any(text in hit for hit in found(memory)) for text in TEXTS)
    assert [changeset.id for changeset in memory.log() if changeset.kind == "import"] == [result.changeset]
    assert files_at(path) == before


def test_second_run_adds_only_what_is_new(memory, bring, source, write):
    bring(source, write(TEXTS[:1]))
    path = write(TEXTS)
    assert (bring(source, path).added.total(), len(found(memory))) == (1, 2)
    log, again = memory.log(), bring(source, path)
    assert (again.added.total(), again.known, again.changeset, memory.log()) == (0, 2, None, log)


def test_dry_run_reports_the_same_and_writes_nothing(memory, bring, source, write):
    preview = bring(source, path := write(TEXTS, bad=True), dry_run=True)
    assert (found(memory), memory.log()) == ([], [])
    assert bring(source, path).to_dict() | {"dry_run": True, "changeset": None} == preview.to_dict()


def test_undone_import_can_run_again(memory, bring, source, write):
    path = write(TEXTS)
    for _ in range(2):
        assert bring(source, path).added.total() == len(found(memory)) == 2
        memory.undo()
        assert found(memory) == []


@pytest.mark.parametrize("how", ["forget", "purge"])
def test_forgotten_record_stays_forgotten(memory, bring, source, write, how):
    bring(source, write(TEXTS))
    getattr(memory, how)(next(hit.id for hit in memory.recall("quokka") if "quokka" in hit.text))
    assert bring(source, write(TEXTS)).added.total() == 0
    assert "quokka" not in str(found(memory))


def test_secrets_and_private_passages_never_reach_the_home(machine, memory, bring, source, write):
    token = "ghp_" + "a1B2" * 9
    bring(source, write([f"The quokka key was {token} <private>my salary</private> until May."]))
    assert "until May" in found(memory)[0]
    assert token.encode() not in machine.stored_bytes()
    assert b"salary" not in machine.stored_bytes()


def test_bad_row_is_skipped_and_reported_with_its_place(memory, bring, sources, source, write):
    class Told(Watcher):
        def progress(self, done, total):
            shares.append(done / total)

        def skipped(self, skipped):
            told.append(skipped)

    if source == "codex-memory":
        pytest.skip("it is one Markdown file, which has no bad rows")
    shares, told = [], []
    result = bring(source, write(TEXTS, bad=True), watcher=Told())
    assert len(found(memory)) == 2
    assert told == result.skipped
    assert [skipped.place.endswith(sources.bad_place) and bool(skipped.cause) for skipped in told] == [True]
    assert shares == sorted(shares) != []


def test_usual_place_is_listed_and_read_without_a_path(machine, bring, source, write):
    with pytest.raises((NotFound, InvalidInput), match=r"path|PATH"):
        bring(source)
    write(TEXTS)
    listed = [name for name, _ in importing.found(machine.project)]
    assert listed == [source] * (source != "jsonl")
    assert source == "jsonl" or bring(source).added.total() == 2


def test_file_of_another_kind_writes_nothing_and_says_why(machine, memory, bring, sources, source):
    path = sources.file(machine.folder / "photo.png", b"\x89PNG\r\n\x1a\n\0\0\xff" * 200)
    try:
        assert bring(source, path).skipped
    except InvalidInput as error:
        assert "photo.png" in str(error)
    assert memory.log() == []


def test_paused_session_imports_nothing(memory, bring, session, source, write):
    session.command("pause")
    memory.workspace.origin["session"] = session.id
    with pytest.raises(Refused):
        bring(source, write(TEXTS))
