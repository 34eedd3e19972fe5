"""The tokens by which a model says that it has nothing to say, and how they stay out of a chat."""

import re

SILENCE_TOKEN = "<clawchat:no-reply/>"

_TAG = r"clawchat:(?:no(?:-|\\?_)?reply|silent)"
_ANY_TAG = re.compile(_TAG, re.IGNORECASE)
_LAST_TOKEN = re.compile(
    rf"""
    (?P<code>`?) [*_~]{{0,3}}
    (?: (?P<marker> (?:(?:\\?<|&lt;)/?[ ]?)? {_TAG} [ ]?/? (?:\\?>|&gt;)? | (?<![\w\]]) \[silent] )
      | (?<![^\W_]) (?: no\\?_reply | (?-i:NO[ ]REPLY|SILENT) ) )
    [*_~]{{0,3}} (?P=code) (?P<stop>[.。][*_~.。]{{0,3}})? \Z
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LINE_START = re.compile(r"(?:\A|\n)[ \t]*\Z")
_SENTENCE_END = re.compile(r"(?:(?<!\n\d)(?<!\A\d)[.!?][*_)\"]*[ ]|[^\w\x00-\x7f：、，][ ]?)[ ]*\Z")
_WORDS = ("no reply", "silent")
_TAIL = 80
_MOST_TOKENS = 200


def is_silence(text: str, *, in_owner_chat: bool = False) -> bool:
    """Whether the model chose not to speak.

    The owner may ask about the token, or get "No reply." for an answer. So in their chat, only a
    token that stands alone and is not quoted as code counts.
    """
    bare = text.strip().strip("*_~.。 \n") if len(text) < _TAIL * _MOST_TOKENS else ""
    if bare and not without_silence(bare, even_as_code=not in_owner_chat):
        return True
    return not in_owner_chat and (bare.lower() in _WORDS or bool(_ANY_TAG.search(text)))


def without_silence(text: str, *, even_as_code: bool = False) -> str:
    """A text less the tokens at its end. One that is a word of the last sentence stays."""
    end = len(text := text.rstrip())
    for _ in range(_MOST_TOKENS):
        if not (token := _LAST_TOKEN.search(text, max(0, end - _TAIL), end)):
            break
        before = text[max(0, token.start() - _TAIL) : token.start()]
        if token["code"]:
            stands_apart = even_as_code and bool(_LINE_START.search(before))
        else:
            follows_break = _LINE_START.search(before) or _SENTENCE_END.search(before)
            stands_apart = bool(follows_break or (token["marker"] and not token["stop"]))
        if not stands_apart:
            break
        end = token.start() - (len(before) - len(before.rstrip()))
    return text[:end].rstrip()
