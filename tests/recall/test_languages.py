"""Memory and prompts in other languages than English."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from afterword.index import calibration, models
from afterword.text.languages import language
from afterword.vectors import onnx
from rig.machine import ROOT

RUSSIAN = [
    "Сервер слушает порт 4000.",
    "Миграции запускаются перед каждым релизом.",
    "Платежи проходят через очередь и повторяются три раза.",
    "Пользователь просит писать комментарии по-русски.",
    "Тесты падают, если не запущена база данных.",
]


@pytest.mark.parametrize("name", ["en", "ru", "zh", "ko", "ja", "es", "de"])
def test_unrelated_prompts_get_nothing_and_a_language_is_recognised(model, session, memory, name):
    data = json.loads((ROOT / f"benchmarks/data/languages/{name}.json").read_bytes())
    memory.save({"facts": [{"text": fact["text"], "cues": fact["cues"]} for fact in data["facts"]]})
    memory.reindex()
    assert sum(language(fact["text"]) == name for fact in data["facts"]) >= 18
    given = [one["text"] for one in data["prompts"] if not one["relevant"] and session.prompt(one["text"])]
    assert len(given) <= 2, given


def test_no_cosine_counts_for_text_that_the_model_cannot_read(model, memory):
    for text in (*RUSSIAN, "Refunds are paid to the buyer within a week."):
        memory.remember(text)
    memory.reindex()
    assert memory.relevant("Какая завтра погода?") == memory.recall("Какая завтра погода?") == []
    (hit,) = memory.recall("почему упали платежи в очереди")
    assert hit.text == RUSSIAN[2] and "meaning" not in hit.explain
    assert [hit.text[:7] for hit in memory.recall("how do customers get their money back")] == ["Refunds"]


@pytest.mark.parametrize(
    ("stored", "found_by", "not_by"),
    [
        ("यह किताब मेज़ पर है", "किताब", "कुत्ता"),
        ("இது ஒரு புத்தகம்", "புத்தகம்", "பூதம்"),
        ("বইটি টেবিলে আছে", "টেবিলে", "টোবল"),
        ("كَتَبَ الطالب", "كتب", "طلب"),
        ("Серверы перезапускаются ночью", "сервера", "серый"),
    ],
)
def test_words_stay_whole_in_every_script(memory, stored, found_by, not_by):
    memory.remember(stored)
    assert ([hit.text for hit in memory.recall(found_by)], memory.recall(not_by)) == ([stored], [])


def test_the_migration_indexes_such_words_again(machine):
    machine.home.mkdir()
    shutil.copy(ROOT / "tests/formats/1.db", machine.home / "memory.db")
    with closing(sqlite3.connect(machine.home / "memory.db")) as raw, raw:
        raw.execute("UPDATE records SET text = 'यह किताब है' WHERE kind = 'preference'")
    with machine.memory() as memory:
        assert [hit.text for hit in memory.recall("किताब")] == ["यह किताब है"]


def test_doctor_and_status_suggest_the_multilingual_model_until_one_command_switches(model, machine, memory):
    switch = "afterword config recall.model multilingual"
    del machine.env["AFTERWORD_RECALL_MODEL"]

    def suggested():
        return [switch in " ".join(machine.afterword(name).stdout.split()) for name in ("status", "doctor")]

    memory.remember("The server listens on port 4000.")
    assert machine.json("status")["advice"] is None
    for text in RUSSIAN:
        memory.remember(text)
    assert suggested() == [True, True]
    assert machine.afterword(*switch.split()[1:]).returncode == 0
    assert suggested() == [False, False]


def test_the_multilingual_model_is_asked_for_at_a_pinned_revision(monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments, **options: None)
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *given, revision: asked.append((*given, revision)) or ""
    )
    models.locate("multilingual", download=True)
    assert [(model.partition("/")[0], file, len(revision)) for model, file, revision in asked] == [
        ("ibm-granite", "onnx/model.onnx", 40),
        ("ibm-granite", "tokenizer.json", 40),
    ]


def test_another_models_cosines_are_put_on_the_same_scale(model, memory, monkeypatch, tmp_path):
    """The default model's weights, pooled by their first token, give far higher cosines for everything."""
    folder = tmp_path / "model"
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    for names, name in ((onnx.MODEL_FILES, "model.onnx"), (["tokenizer.json"], "tokenizer.json")):
        (folder / name).symlink_to(Path(onnx.locate(model, names, download=False)))
    memory.workspace.settings.recall.model = str(folder)
    for text in ("Refunds are paid to the buyer within a week.", "The logo is drawn in Figma.", "Use pnpm, not npm."):
        memory.remember(text)
    memory.reindex()
    unrelated, wanted = "what should I cook tonight?", "when does the buyer get a refund paid?"
    first, second = models.load(str(folder)).embed([unrelated, "The logo is drawn in Figma."])
    assert first @ second > calibration.RELATED
    assert (memory.relevant(unrelated), [hit.text[:7] for hit in memory.relevant(wanted)]) == ([], ["Refunds"])


@pytest.mark.parametrize(
    "text",
    [
        "Supported locales: en, de, fr, es",
        "login keeps timing out on the 我的账户 page",
        "Staging bucket region: EU; OS: Ubuntu",
        "Timeout 50 μs",
        "The café menu is cached for Zoë.",
    ],
)
def test_english_with_a_little_of_something_else_is_english(text):
    assert language(text) == "en"


def test_a_language_with_no_list_and_no_accents_gets_no_cosine_either(model, memory):
    for text in ("Pembayaran diproses melalui antrean setiap malam.", "Pengguna harus masuk sebelum memesan barang."):
        memory.remember(text)
    assert memory.relevant("Bagaimana cuaca besok di Jakarta?") == []
