import re
from pathlib import Path

import afterword.vectors

MANUAL = (Path(__file__).parents[2] / "docs" / "vectors.md").read_text(encoding="utf-8")


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL):
        exec(example, {})
    assert afterword.vectors.VectorStore("my-vectors").list_collections() == ["docs", "notes"]


def test_every_public_name_is_in_the_manual():
    methods = [*dir(afterword.vectors.Collection), *dir(afterword.vectors.VectorStore)]
    assert [name for name in (*afterword.vectors.__all__, *methods) if name[0] != "_" and name not in MANUAL] == []
