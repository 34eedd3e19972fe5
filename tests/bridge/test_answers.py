"""Answers as phones type them."""

import pytest

from clawhold import Choice, Phrasebook
from clawhold.bridge.asking.answers import (
    No,
    OwnWords,
    Picked,
    Scope,
    Yes,
    read_choice,
    read_verdict,
)


def verdict(text, language="en"):
    return read_verdict(text, Phrasebook(language))


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("en", ["Yes.", "YES!", "y", "Yes, please", "`/approve`", "/Approve.", "/ approve"]),
        ("es", ["Sí", "si", "¡Sí!", "Sí, por favor.", "yes"]),
        ("ja", ["はい。", "ﾊｲ", "はい、お願いします", "ｙｅｓ", "／ａｐｐｒｏｖｅ", "・approve"]),
        ("ko", ["네~", "예.", "넵!", "\u1102\u1166", "Yes"]),
        ("zh", ["好的！", "可以。", "、approve", "yes\u200b", "\u3000同意\u3000"]),
        ("zh-TW", ["允許", "是的。"]),
    ],
)
def test_an_unqualified_yes_approves_once(language, texts):
    for text in texts:
        assert isinstance(answer := verdict(text, language), Yes), text
        assert answer.scope is Scope.ONCE


@pytest.mark.parametrize("language", ["en", "es", "ja", "ko", "zh", "zh-TW"])
def test_nothing_else_approves_and_an_idiom_does_not_refuse(language):
    hesitant = [
        "yes?",
        "yes...",
        "yes…",
        "好的？",
        "네?",
        "ok",
        "👍",
        "yes" + " " * 2000 + "but no",
    ]
    qualified = ["yes, but not the tests", "Sí, pero no", "はい、でも待って", "/approve if safe"]
    idioms = ["no problem", "No worries, go on", "No sé", "不错", "不要紧", "nothing", "no-op"]
    for text in [*hesitant, *qualified, *idioms, "/denying", "n items", "/approve all but rm", ""]:
        assert verdict(text, language) is None, text


@pytest.mark.parametrize(
    "text",
    [
        *("no, keep the test file", "No keep it", "No.\nKeep it.", "nope - wrong one"),
        *("Don’t delete that", "No borres el archivo", "いいえ、残して", "だめ残して"),
        *("아니요 남겨 주세요", "不，留着测试文件", "不要删测试文件"),
    ],
)
def test_a_no_keeps_the_words_that_follow_it(text):
    assert verdict(text) == No(text)


@pytest.mark.parametrize("deny", ["/deny ", "/Deny: ", "／deny\u3000", "`/deny` ", "、deny，"])
def test_deny_takes_a_reason(deny):
    assert verdict(f"{deny}Keep Test.py") == No("Keep Test.py", is_command=True)


@pytest.mark.parametrize(
    ("labels", "texts", "picked"),
    [
        (
            ["方案一（推荐）", "方案二"],
            ["方案一（推荐）", "方案一(推荐)", "方案一", "方案一。"],
            [0],
        ),
        (
            ["方案一（推荐）", "方案二"],
            ["2", "２", "②", "二", "第二个", "2️⃣", "2.", "#2", "2番"],
            [1],
        ),
        (["Don't migrate", "Migración rápida"], ["Don’t migrate", "dont migrate."], [0]),
        (["Don't migrate", "Migración rápida"], ["migracion rapida", "Opción 2"], [1]),
        (["テスト", "빠른 배포"], ["ﾃｽﾄ", "てすと", "「テスト」"], [0]),
        (["テスト", "빠른 배포"], ["빠른배포", "2번"], [1]),
        (["C", "C++", "C# (Recommended)"], ["c#", "C# (recommended)"], [2]),
        (["Yes", "No"], ["no", "No.", "nope"], [1]),
        (["Yes", "No"], ["yes", "y"], [0]),
        (["A", "B", "C"], ["1, 3", "1 and 3", "1、3", "1和3", "1 y 3", "a, c", "1 3 3"], [0, 2]),
        (["A", "B"], ["3", "0", "yes", "/approve"], []),
    ],
)
def test_a_label_or_number_is_found_however_it_is_typed(labels, texts, picked):
    choice = Choice("Which?", [(label, "") for label in labels], many=len(picked) > 1)
    for text in texts:
        assert read_choice(text, choice, Phrasebook()) == Picked([labels[n] for n in picked]), text


@pytest.mark.parametrize("text", ["Neither, use DuckDB", "No, use DuckDB", "2 is too slow", "pg"])
def test_any_other_answer_to_a_choice_is_the_owners_own_words(text):
    choice = Choice("Which?", [("pg (old)", ""), ("pg (new)", "")])
    answer = read_choice(text, choice, Phrasebook())
    assert (type(answer), answer.words) == (OwnWords, text)
