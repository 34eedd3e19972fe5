"""`clawhold try` and `clawhold hub`."""

import re

from clawhold.cli.cast import Cast
from clawhold.cli.terminal import Terminal
from tests.kit.processes import SHELL_TOOL
from tests.kit.puppet import Puppet
from tests.kit.screen import Screen
from tests.kit.shell import CLAWHOLD


async def chat(clawhold, lines, *options):
    """Pipe lines in, and return the agent's lines after its greeting."""
    result = await clawhold("try", *options, stdin=lines.encode())
    assert result.code == 0, result.err
    skipped = "you: ", "Claw reacted with 📥"
    return [line for line in result.out.splitlines() if not line.startswith(skipped)][1:]


async def test_the_demo_remembers_until_new_and_leaves_no_state(clawhold):
    one, two, new, three = await chat(clawhold, "apple\npear\n/new\nplum\n")
    assert "no model" in one
    assert "I remember: “apple”" in two
    assert "new conversation" in new
    assert "apple" not in three
    assert not clawhold.home.exists()
    assert list(clawhold.cwd.iterdir()) == []


async def test_piped_work_is_waited_for_or_stopped(clawhold):
    assert await chat(clawhold, "work 0.5") == ["Claw: I worked for 0.5 seconds."]
    assert await chat(clawhold, "work 600\n/stop\n") == ["Claw: Stopped."]


async def test_lines_saved_on_windows_work_like_clean_ones(clawhold):
    assert await chat(clawhold, "\ufeff/stop\r\n\r\n") == ["Claw: Nothing is running."]


async def test_a_reply_cannot_steer_the_terminal(clawhold):
    line = r"printf '[red]a\033]0;title\007'"
    [reply] = await chat(clawhold, line, "--host", "command", "--", *SHELL_TOOL)
    assert reply == "Claw: [red]a\ufffd]0;title\ufffd"


async def test_it_speaks_as_a_friend_and_in_a_group(clawhold):
    lines = ":friend /stop\n:group-friend @Claw hello\n:group /new\n"
    said = "\n".join(await chat(clawhold, lines, "--friends", "--groups"))
    assert re.search("Claw to Sam: .*“/stop”.*guest turn", said)
    assert re.search("Claw in Book club: .*hello", said)
    assert "Claw: In the group `Book club`" in said
    assert "reacted with ✅ to: :group /new" in said
    assert "--friends" in (await chat(clawhold, ":friend hello"))[0]


async def test_it_attaches_a_file(clawhold):
    (clawhold.cwd / "my notes.txt").write_text("text")
    missing, reply = await chat(clawhold, ":attach nothing\n:attach 'my notes.txt' it's here")
    assert missing.startswith("Cannot attach that")
    assert "“it's here”. You attached my notes.txt" in reply


async def test_on_a_terminal_one_can_type_while_a_turn_runs(clawhold):
    screen = Screen()
    async with screen.running(*CLAWHOLD, "try", env=clawhold.env) as process:
        await screen.shows("you  ›")
        screen.type("work 600\r")
        await screen.shows("Claw is typing")
        screen.type("/status\r/sto")
        await screen.shows("A turn has been running")
        screen.type("p\r")
        await screen.shows("Claw › Stopped.")
        screen.type("\x04")
        assert await process.wait() == 0


async def test_the_hub_alone_pairs_a_bridge_and_chats_with_it(clawhold):
    screen = Screen(columns=200)
    async with screen.running(*CLAWHOLD, "hub", env=clawhold.env):
        await screen.shows("--server http")
        how = re.search(r"clawhold (pair .*)", screen.text)[1]
        assert (await clawhold(*how.split())).code == 0
        await clawhold.run("--host", "command", "--", "echo", "pong", connections=0)
        await screen.shows("you  ›")
        screen.type("ping\r")
        await screen.shows("Claw › pong")


async def test_a_reply_is_shown_in_a_locale_that_cannot_hold_it(clawhold):
    clawhold.env["PYTHONIOENCODING"] = "ascii"
    assert "You said: ?caf??" in (await clawhold("try", stdin="café\n".encode())).out


async def test_a_mistyped_direction_is_not_sent_but_a_smiley_is(clawhold):
    typo, bare, smiley = await chat(clawhold, ":freind hi\n:attach\n:-) friend")
    assert ("Did you mean :friend?" in typo, "Name a file" in bare) == (True, True)
    assert "“:-) friend”" in smiley


async def test_a_permission_card_is_shown_and_answered(rig, hub, capsys):
    await rig.start(Puppet(mounts_tools=True), social=True, permissions="full")
    (cast := Cast(hub, friends=False, groups=False)).add_company()
    terminal, played = Terminal(hub, cast), await rig.begin("accept Kim")
    arguments = {"action": "accept", "id": (request := hub.friend_requests[0]).id}
    params = {"name": "change_friendship", "arguments": arguments}
    async with terminal.showing():
        await played.turn.answer_mcp({"id": 1, "method": "tools/call", "params": params})
        terminal.type(":allow")
        terminal.type(":refuse")
    shown = capsys.readouterr().out
    assert "Permission card: Claw asks for friend.accept" in shown
    assert "friend.accept: approved" in shown
    assert "No permission card is open." in shown
    assert hub.are_friends(request.sender, hub.agent.user)
