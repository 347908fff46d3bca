from afterword.sleep import cycle
from afterword.store import keywords


def test_a_pass_merges_the_keyword_index_while_others_write_and_loses_nothing(memory, monkeypatch):
    monkeypatch.setattr(keywords, "_MERGED_PAGES", 1)
    db = memory.workspace.db

    def remember(numbers):
        for number in numbers:
            memory.remember(f"Crate{number} holds " + " ".join(f"part{number}x{part}" for part in range(20)))

    remember(range(10))
    assert keywords.segments(db) > 4
    assert cycle.run(memory.workspace).problems == []
    assert keywords.segments(db) == 1

    remember(range(10, 20))
    merging = keywords.merge_segments(db)
    next(merging)
    remember([20])
    assert list(merging)
    assert [memory.recall(f"part{n}x7")[0].text.split()[0] for n in range(21)] == [f"Crate{n}" for n in range(21)]


def test_a_new_and_a_rebuilt_index_have_small_pages(memory):
    db, sql = memory.workspace.db, "SELECT v FROM keywords_config WHERE k = 'pgsz'"
    new = db.value(sql)
    keywords.rebuild(db)
    assert (new, db.value(sql)) == (500, 500)
