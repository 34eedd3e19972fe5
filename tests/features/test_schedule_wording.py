import pytest

from clawhold import Phrasebook
from clawhold.features.schedules.wording import in_words


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("30 7 * * MON-FRI", "Monday–Friday, at 07:30"),
        ("0 8,20 * * SAT-SUN", "Saturday, Sunday, at 08:00, 20:00"),
        ("0 9 * * 0-6", "every day, at 09:00"),
        ("* * * * *", "every day, every minute"),
        ("*/15 9-17 * * *", "every day, every 15 minutes, in the hours 9–17"),
        ("5,50 * * * 7", "Sunday, at :05, :50 past each hour"),
        ("0 0 1,15 JAN-MAR *", "on day 1, 15 of the month in January–March, at 00:00"),
        ("0 9 1-31 * MON", "every day, at 09:00"),
        ("0 9 * * 5L", "At 09:00 on the last Friday of the month"),
        ("0 9 L * *", "At 09:00 on the last day of every month"),
    ],
)
def test_a_rule_is_put_into_words(cron, words):
    assert in_words(cron, Phrasebook()) == words


def test_the_words_are_the_owners():
    assert in_words("30 7 * * 1-5", Phrasebook("es")) == "lunes–viernes, a las 07:30"
