import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.machine import commit, make_repository

OTHERS = ["Use pnpm, not npm.", "Releases are cut on Tuesdays.", "The logo is drawn in Figma."]


def texts(hits):
    return [hit.text for hit in hits]


def fill(memory, facts, **fields):
    with memory.workspace.change("import").applying(durable=False) as change:
        for text in facts:
            change.add("fact", text, **{"kind": "fact"} | fields)


@pytest.mark.parametrize(
    ("stored", "query"),
    [
        ("重新生成缓存后检查用户权限", "用户"),
        ("重新生成缓存后检查用户权限", "权"),
        ("デプロイの前にテストを実行する", "デプロイ"),
        ("배포하기 전에 캐시를 비운다", "캐시"),
        ("Le déploiement se fait le soir.", "deploiement"),
        ("Le deploiement se fait le soir.", "DE\u0301PLOIEMENT"),
        ("Сервер слушает порт 4000", "сервер"),
        ("Call enqueue_after_commit() for tasks.", "enqueueAfterCommit"),
        ("Call parsePlainDate for due days.", "plain date"),
        ("Routing is in gateways/router.py.", "router.py"),
        ("Routing is in gateways/router.py.", "gateways"),
        ("The engine is written in C++.", "C++"),
        ("Failed payments are retried.", "retry payment"),
        ("To be or not to be", "to be"),
    ],
)
def test_words_are_found_in_any_script_and_form(memory, stored, query):
    fill(memory, [stored, *OTHERS])
    assert texts(memory.recall(query)) == [stored]


def test_a_query_is_never_syntax(either, memory):
    fill(memory, ["We use blue-green deploys.", "It won't build.", "See src/a.py for a:b.", *OTHERS])
    for query, found in [
        ("blue-green AND canary", "We use"),
        ("won't", "It won't"),
        ("src/a.py", "See"),
        ("a:b", "See"),
    ]:
        assert memory.recall(query)[0].text.startswith(found)
    for query in ['"', "*", "", " \n", "\0", "(((", "\ud800", "_", "^", "?" * 400]:
        assert memory.recall(query) == memory.relevant(query) == []


def test_any_text_is_a_query(memory):
    fill(memory, OTHERS)
    memory.record("We use pnpm.", session="s", author="Zoë (ops)")
    pieces = st.text(max_size=12) | st.sampled_from(["NOT", "NEAR(", "pnpm", "\n", "31 Feb", "x" * 400, "Zoë (ops)"])

    @given(st.lists(pieces, max_size=8).map(" ".join))
    @settings(max_examples=200)
    def check(query):
        scores = [hit.score for hit in memory.recall(query, limit=2)]
        assert len(scores) <= 2
        assert scores == sorted(scores, reverse=True)
        assert len(memory.relevant(query)) <= 3

    check()


def test_nonsense_finds_nothing(either, memory):
    fill(memory, [*OTHERS, "alpha", "fact 12"])
    for query in ("xyzzy", "zzzz qqqq", "asdfghjkl", "flibbertigibbet"):
        assert memory.recall(query) == []


@pytest.mark.parametrize("joint", ["\n", " "])
@pytest.mark.parametrize("place", [0, 30, 60])
def test_a_question_is_not_drowned_by_a_pasted_log(either, memory, joint, place):
    wanted = "The staging database listens on port 5433."
    fill(memory, [wanted, "The worker logs each batch at INFO.", "Each request has a heartbeat.", *OTHERS])
    log = [f"2026-03-04 10:12:{n:02} INFO worker finished batch {n} in {n * 7} ms." for n in range(60)]
    pasted = joint.join([*log[:place], "Which port does the staging database use?", *log[place:]])
    assert len(pasted) > 3000
    assert memory.recall(pasted)[0].text == memory.relevant(pasted)[0].text == wanted


def test_a_rare_token_ranks_first_among_many_similar_facts(either, memory):
    wanted = "Upload 250 fails with a quota error, ERR_QUOTA_7731."
    similar = [f"Upload {n} fails with a quota error, ERR_QUOTA_{n + 1000}." for n in range(500)]
    fill(memory, [*similar[:250], wanted, *similar[250:]])
    memory.reindex()
    buried = "INFO step done\n" * 300 + "code=ERR_QUOTA_7731\n" + "INFO step done\n" * 300
    for query in ("ERR_QUOTA_7731", "why does the upload fail with a quota error like ERR_QUOTA_7731", buried):
        assert memory.recall(query)[0].text == memory.relevant(query)[0].text == wanted


def test_common_words_still_find_the_record_that_has_them_all(memory):
    fill(memory, ["The invoice queue has a timeout."])
    fill(memory, [f"{word} note {n}" for n in range(700) for word in ("invoice", "queue", "timeout")])
    assert memory.recall("invoice queue timeout")[0].text == "The invoice queue has a timeout."


def test_filters_apply_before_the_cut(either, memory, machine):
    lesson = memory.remember("A slow cache once hid a bug in the mailer.", kind="lesson", valid_from="2020-01-05")
    mine = memory.remember("I like a small cache on my laptop.", scope="user")
    gone = memory.forget(memory.remember("The old cache was on a disk in the basement.").id)
    turn = memory.record("Is that cache thing done, by the way?")
    fill(memory, [f"Cache {n}." for n in range(650)])
    memory.reindex()
    for filters, wanted in [
        ({"kinds": ["lesson"]}, lesson),
        ({"as_of": "2020-06-01"}, lesson),
        ({"until": "2020-06-01"}, lesson),
        ({"scope": "user"}, mine),
        ({"tiers": ["archive"]}, gone),
        ({"tiers": ["cold"]}, turn),
    ]:
        assert [hit.id for hit in memory.recall("cache", limit=1, **filters)] == [wanted.id]
    if machine.env["AFTERWORD_RECALL_MODEL"] != "none":
        assert [hit.id for hit in memory.recall("email defect", limit=1, kinds=["lesson"])] == [lesson.id]


def test_a_large_limit_is_filled(memory):
    fill(memory, [f"Cache {n}." for n in range(900)])
    assert len(memory.recall("cache", limit=800)) == 800
    assert len(memory.recall("cache", limit=10**30)) == 900


def test_another_project_is_never_searched(either, memory, machine):
    with machine.memory(make_repository(machine.folder / "other")) as other:
        other.remember("The API listens on port 4000.")
    fill(memory, OTHERS)
    assert "The API listens on port 4000." not in texts(memory.recall("which port does the API listen on"))


def test_a_date_in_the_query_lifts_its_period(clock, either, memory):
    for month in ("01", "03", "05"):
        memory.record(f"We changed the deploy script ({month}).", session=month, at=f"2025-{month}-15")
    assert "(03)" in memory.recall("what changed in the deploy script in March 2025")[0].text
    memory.remember("The mailer was replaced.")
    clock.advance(days=7)
    assert memory.recall("what did we do last week")[0].text == "The mailer was replaced."


def test_an_answer_is_found_by_its_question_even_when_sessions_interleave(memory):
    memory.record("Which region hosts the backups?", session="a")
    memory.record("Lunch is here.", session="b")
    answer = memory.record("Frankfurt.", session="a", author="assistant")
    hits = memory.recall("region of the backups")
    assert texts(hits) == ["Which region hosts the backups?", answer.text]
    assert hits[1].explain["neighbours"] > 0


@pytest.mark.parametrize(
    ("query", "author"),
    [
        ("what does Priya think of the migration", "Priya"),
        ("Tom's view of the migration", "Tom Ames"),
        ("what I said about the migration", "user"),
        ("what you said about the migration", "assistant"),
    ],
)
def test_the_author_that_a_query_names_comes_first(either, memory, query, author):
    for name in ("user", "assistant", "Priya", "Tom Ames", "Lee"):
        memory.record("The migration looks risky.", session=name, author=name)
    assert memory.recall(query)[0].record.kind == author


def test_the_word_user_alone_names_no_author(memory):
    memory.record("The user table is large.", author="user")
    assert "author" not in memory.recall("user table")[0].explain


def test_a_stale_fact_ranks_below_a_fresh_one(memory, machine):
    commit(machine.project, {"limits.py": "RETRY_LIMIT = 3\n"})
    linked = memory.remember("RETRY_LIMIT is 3.", files=["limits.py"])
    other = memory.remember("RETRY_LIMIT is read once, when the worker starts.")
    assert [hit.id for hit in memory.recall("RETRY_LIMIT")] == [linked.id, other.id]
    (machine.project / "limits.py").write_text("RETRY_LIMIT = 5\n")
    assert [(hit.id, hit.stale) for hit in memory.recall("RETRY_LIMIT")] == [(other.id, False), (linked.id, True)]
    assert memory.recall("RETRY_LIMIT", limit=1)[0].id == other.id


def test_the_explanation_adds_up_to_the_score(model, memory, machine):
    fill(memory, ["The API listens on port 4000.", *OTHERS])
    top = machine.json("recall", "which port", "--explain")[0]
    assert top["explain"].pop("terms") == "port"
    assert set(top["explain"]) == {"keywords", "meaning"}
    assert sum(top["explain"].values()) == pytest.approx(top["score"], abs=0.001)


def test_cues_are_searched(memory):
    fact = memory.remember("Exports run on a worker.", cues=["download of bills times out"])
    assert memory.relevant("the download of bills times out again")[0].id == fact.id


def test_a_save_names_a_near_duplicate_and_not_a_mere_neighbour(either, memory):
    first = memory.remember("Invoice export runs on the exports queue.")
    memory.reindex()
    named = f"close to a new fact [{first.short_id}]"
    assert named not in str(memory.save({"facts": [{"text": "Invoice numbers have no gaps."}]}))
    assert named in str(memory.save({"facts": [{"text": "The invoice export runs in the exports queue."}]}))


def test_a_save_names_a_duplicate_in_other_words_once_the_model_is_loaded(model, memory):
    first = memory.remember("The package manager is pnpm; avoid npm.")
    memory.reindex()
    assert first.short_id in str(memory.save({"facts": [{"text": "Use pnpm, not npm."}]}))
