import re

import pytest

from clawhold import Phrasebook
from clawhold.commands.phrasebook import LANGUAGES, language_of, phrases


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_s7_each_language_has_every_phrase_with_the_same_blanks_and_commands(language):
    def shape(language):
        fixed = r"\{\w+\}|(?<!\w)/[a-z]+"
        return {key: sorted(re.findall(fixed, text)) for key, text in phrases(language).items()}

    assert shape(language) == shape("en")
    untranslated = {key for key, text in phrases(language).items() if text == phrases("en")[key]}
    assert untranslated <= {"time.seconds", "time.minutes", "time.hours"}


@pytest.mark.parametrize(
    ("language", "locales"),
    [
        ("zh_Hant", ["zh-Hant", "zh_TW", "ZH-hk", "zh-MO", "zh_Hant"]),
        ("zh", ["zh", "zh-CN", "zh-Hans-TW"]),
        ("es", ["es", " es-419 "]),
        ("en", ["", "fr", "kok-IN", "../x"]),
    ],
)
def test_locales_map_as_on_the_platform(language, locales):
    assert {language_of(locale) for locale in locales} == {language}


def test_durations_use_their_two_largest_units():
    assert [Phrasebook().duration(s) for s in (0.9, 61, 7380)] == ["0 s", "1 min 1 s", "2 h 3 min"]
