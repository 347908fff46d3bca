import re


def test_the_demo_shows_a_real_capture_in_80_columns_and_leaves_nothing(machine):
    own_settings = {"AFTERWORD_DISABLE": "1", "AFTERWORD_CAPTURE_THRESHOLD": "999", "CLAUDECODE": "1"}
    done = machine.afterword("demo", COLUMNS="80", PYTHONIOENCODING="cp1252", **own_settings)
    assert (done.returncode, done.stderr) == (0, "")
    shown, saved, briefing, corrected, stopped = re.split("── [3456][.]", done.stdout)

    assert "The model's part is a recording" in shown
    assert "this turn only records" in shown
    for part in (saved, briefing):
        assert "Invoice export runs on the exports queue." in part
    assert "1 rule waiting" in briefing
    assert "Afterword saved this work" in shown
    assert "Approved the rule" in corrected and "which replaced" in corrected
    assert "(tries cd web && npm install" in stopped and "from now on, use pnpm, not npm" in stopped
    assert "(runs cd web && pnpm add" in stopped
    assert max(map(len, done.stdout.splitlines())) < 80
    assert not machine.home.exists()
    assert [*machine.user_home.iterdir(), *(machine.folder / "tmp").iterdir()] == []
