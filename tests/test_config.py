"""Settings."""

import pytest

from afterword import InvalidInput, config


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.toml"


def test_the_environment_goes_over_the_project_which_goes_over_the_file(file, tmp_path, monkeypatch):
    file.write_text(f'[capture]\nthreshold = 5\ndaily_cap = 6\n[projects."{tmp_path}/".capture]\nthreshold = 7\n')
    assert (config.load(file).capture.threshold, config.load(file, tmp_path).capture.threshold) == (5, 7)
    monkeypatch.setenv("AFTERWORD_CAPTURE_THRESHOLD", "9")
    settings = config.load(file, tmp_path).capture
    assert (settings.threshold, settings.daily_cap, settings.min_gap_seconds) == (9, 6, 600)


def test_a_file_is_read_and_edited_as_windows_saves_it(file, tmp_path):
    file.write_bytes('\ufeff# Réglages\r\n\r\n[save]\r\nextra_captures = ["météo"] # à garder\r\n'.encode())
    config.edit(file, {"save.priorities_cap": "10"})
    config.edit(file, {"capture.enabled": "No"}, tmp_path)
    settings = config.load(file, tmp_path)
    assert (settings.save.extra_captures, settings.save.priorities_cap, settings.capture.enabled) == (
        ["météo"],
        10,
        False,
    )
    assert "# Réglages" in file.read_text() and "# à garder" in file.read_text()
    config.edit(file, {"save.priorities_cap": None})
    assert config.load(file).save.priorities_cap == 15


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        (b"[capture]\nthreshhold = 5", ["capture.threshhold", "threshold, min_gap_seconds"]),
        (b"[captur]\nthreshold = 5", ["'captur'", "capture, briefing"]),
        (b"threshold = 5", ["'threshold' must be inside a section"]),
        (b"[save]\npriorities_cap = 31", ["save.priorities_cap is 31", "from 1 to 30"]),
        (b"[save]\npriorities_cap = true", ["save.priorities_cap", "whole number"]),
        (b'[skills]\nformat = "yaml"', ["skills.format", "skill, prompt"]),
        (b'[projects."/x".capture]\nenable = false', ["project /x", "capture.enable"]),
        (b"[capture", ["not valid TOML"]),
        ("[save]".encode("utf-16"), ["not UTF-8"]),
    ],
)
def test_a_bad_setting_gets_the_file_the_key_and_what_is_allowed(file, content, parts):
    file.write_bytes(content)
    with pytest.raises(InvalidInput) as raised:
        config.load(file)
    assert [part for part in (str(file), *parts) if part not in str(raised.value)] == []


def test_a_broken_file_is_not_overwritten(file):
    file.write_text("[capture")
    with pytest.raises(InvalidInput):
        config.edit(file, {"capture.threshold": 5})
    assert file.read_text() == "[capture"


def test_a_mistyped_name_is_not_blamed_on_the_file(file):
    with pytest.raises(InvalidInput, match=r"^There is no setting 'capture.treshold'. \[capture\] has .*threshold"):
        config.edit(file, {"capture.treshold": 5})
