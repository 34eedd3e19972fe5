"""Output that is read in pieces comes out as if it had been read at once."""

import json

import pytest

from clawhold.bridge.asking.showing import TooLongToShowError, show_action, show_choice
from clawhold.commands.phrasebook import Phrasebook
from clawhold.hosts.asking import Action, Choice
from clawhold.hosts.host import HostError
from clawhold.hosts.process.process import Process
from clawhold.hosts.showing import as_diff


def printing(folder, content):
    (folder / "output").write_text(content)
    return Process(["/bin/cat", "output"], cwd=folder, env={})


async def test_terminal_codes_are_removed_wherever_a_piece_ends(tmp_path):
    async with printing(tmp_path, "\x1b[38;5;9m漢x" * 100_000) as process:
        assert await process.output() == "漢x" * 100_000


async def test_a_request_is_read_whole_or_not_at_all(tmp_path):
    lines = [{"type": "user", "rows": [0] * 60_000}, {"request": {"rows": [0] * 60_000}}]
    async with printing(tmp_path, "\n".join(map(json.dumps, lines))) as process:
        messages = process.messages()
        assert (await anext(messages))["type"] == "user"
        with pytest.raises(HostError, match="too large to read"):
            await anext(messages)


async def test_what_is_sent_arrives_whole_and_in_order(tmp_path):
    async with Process(["/bin/cat"], cwd=tmp_path, env={}) as process:
        process.send({"data": bytes(3 * 2**20)})
        process.send({"data": b"abc", "path": "\udcff"})
        process.stdin.close()
        assert [message async for message in process.messages()] == [
            {"data": "A" * 2**22},
            {"data": "YWJj", "path": "\ufffd"},
        ]


def test_a_diff_of_countless_lines_still_shows_each():
    diff = as_diff("a", "old\n", "x\n" * 300_000)
    assert diff == "a\n@@ -1,1 +1,300000 @@\n-old" + "\n+x" * 300_000


def test_a_question_that_outgrows_its_bounds_is_not_shown_in_part():
    with pytest.raises(TooLongToShowError):
        show_action(Action("run", "\u200b" * 400_000), Phrasebook())
    with pytest.raises(TooLongToShowError):
        show_choice(Choice("Which?", [(f"option {number}", "") for number in range(101)]))
