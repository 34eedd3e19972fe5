"""A silence token is cut from the end of a text, unless the text is about it."""

import pytest

from clawhold.protocol.outgoing import tidied
from clawhold.protocol.silence import is_silence

MARKERS = [
    *("<clawchat:no-reply/>", "<clawchat:no_reply />", "CLAWCHAT:SILENT", "[SILENT]"),
    *("&lt;clawchat:no-reply/&gt;", "<clawchat:no-reply></clawchat:no-reply>"),
]
WORDS = ["NO_REPLY", "NO REPLY", "SILENT", "**NO_REPLY**", "_NO_REPLY._", r"NO\_REPLY"]


@pytest.mark.parametrize("token", MARKERS + WORDS)
def test_one_that_stands_apart_is_cut(token):
    for text in ("Fine\n\n", "Fine. ", "It is 3. ", "**Fine!** ", "好了。", "✅ ", "```\nx\n```\n"):
        assert tidied(f"{text}{token}\n") == text.strip()
    assert tidied(f"Fine\n{token}\n\n{token}") == "Fine"
    assert is_silence(f"{token}\n{token}", in_owner_chat=True)


@pytest.mark.parametrize("token", MARKERS)
def test_a_marker_needs_no_full_stop_before_it(token):
    assert tidied(f"All is fine {token}") == "All is fine"


@pytest.mark.parametrize(
    "text",
    [
        *("The room was SILENT.", "Set it to NO_REPLY", "Use Mode.SILENT", "FROM=NO_REPLY"),
        *("Modes:\n- LOUD\n- SILENT", "Modes:\n1. LOUD\n2. SILENT", "Use\nMAIL_NO_REPLY"),
        *("I send <clawchat:no-reply/>.", "It is\n`NO_REPLY`", "```\nNO_REPLY\n```"),
        *("It is `<clawchat:no-reply/>`", "I asked. No reply.", "Read flags[silent]"),
    ],
)
def test_one_that_is_talked_of_stays(text):
    assert tidied(text) == text
    assert not is_silence(text, in_owner_chat=True)
