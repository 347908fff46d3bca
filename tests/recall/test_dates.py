from datetime import date, datetime

import pytest

from afterword.recall.dates import period

WEDNESDAY = datetime(2026, 2, 11, 15).timestamp()


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        ("what broke yesterday", "2026-02-10", "2026-02-11"),
        ("Last  week", "2026-02-02", "2026-02-09"),
        ("last month", "2026-01-01", "2026-02-01"),
        ("this year", "2026-01-01", "2027-01-01"),
        ("in the past 3 days", "2026-02-08", "2026-02-12"),
        ("two days ago", "2026-02-09", "2026-02-10"),
        ("on Wednesday", "2026-02-04", "2026-02-05"),
        ("in March", "2025-03-01", "2025-04-01"),
        ("in March last year", "2025-03-01", "2025-04-01"),
        ("in January last year", "2025-01-01", "2025-02-01"),
        ("in January", "2026-01-01", "2026-02-01"),
        ("December 2023", "2023-12-01", "2024-01-01"),
        ("on 7 July, 2023", "2023-07-07", "2023-07-08"),
        ("Sept. 3rd", "2025-09-03", "2025-09-04"),
        ("2025-06-30", "2025-06-30", "2025-07-01"),
        ("during 2024", "2024-01-01", "2025-01-01"),
        ("since Monday", "2026-02-09", "2026-02-11"),
    ],
)
def test_a_period_is_read(text, first, after):
    assert [str(date.fromtimestamp(timestamp)) for timestamp in period(text, WEDNESDAY)] == [first, after]


@pytest.mark.parametrize(
    "text", ["we may deploy", "in marketing", "port 2024", "31 February", "2025-13-01", "the last commit", "decode 3"]
)
def test_other_words_are_no_period(text):
    assert period(text, WEDNESDAY) is None
