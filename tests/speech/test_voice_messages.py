"""What becomes of a voice message. Here a recording is text, and `cat` is the transcriber."""

import asyncio
import os
import subprocess
import sys

import psutil
import pytest

from clawhold import Action, Choice, SetupError
from clawhold.bridge.owner.spoken_answers import as_digits
from clawhold.bridge.speech.hotwords import hotwords
from clawhold.bridge.speech.models import checked_model
from clawhold.commands.phrasebook import Phrasebook
from clawhold.daemon.config import read_file
from tests.kit.processes import eventually
from tests.kit.puppet import Puppet

TEA = Choice("Which tea?", [("Green", ""), ("Black", ""), ("One", "")])


@pytest.fixture(autouse=True)
def without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)


def voice(hub, words):
    return hub.attachment("voice.mp3", words.encode())


async def asked(rig, question, transcribe=("cat",)):
    """A turn that waits for an answer, and the decision that it will get."""
    await rig.start(transcribe=transcribe)
    played = await rig.begin("work")
    decision = asyncio.create_task(played.turn.owner.ask(question))
    await rig.hub.reply()
    return played, decision


@pytest.mark.parametrize(
    ("command", "words"),
    [(("cat",), "spoken words"), (("sh", "-c", 'tr a-z A-Z < "$0"', "{file}"), "SPOKEN WORDS")],
)
async def test_a_transcribed_voice_message_is_the_text_and_is_echoed(rig, hub, command, words):
    await rig.start(transcribe=command)
    played = await rig.begin(voice(hub, "spoken words"))
    assert played.text == words
    assert f'"transcript": "{words}"' in played.prompt
    assert played.prompt.endswith(words)
    assert (await hub.reply()).text == f"I heard:\n> {words}"


@pytest.mark.parametrize(
    ("command", "told", "problem"),
    [
        ((), "'.[voice]'", "You cannot hear audio."),
        (("sh", "-c", "echo no codec >&2; exit 3"), "no codec", "Transcribing it failed"),
        (("true",), "I heard no words", "No words were heard"),
    ],
)
async def test_speech_without_words_is_told_and_runs_no_turn_unless_it_has_text(
    rig, hub, command, told, problem
):
    await rig.start(transcribe=command)
    assert told in await hub.ask(voice(hub, "words"))
    await rig.assert_quiet()
    assert (rig.host.played, rig.rows("SELECT * FROM inbox")) == ([], [])

    played = await rig.begin("Make this louder", voice(hub, "words"))
    assert problem in played.prompt
    assert played.turn.files[0].path.read_text() == "words"


async def test_a_recording_that_cannot_be_downloaded_is_told(rig, hub):
    await rig.start(transcribe=["cat"])
    told = await hub.ask({"kind": "audio", "url": f"{hub.url}/media/gone"})
    assert "could not be downloaded" in told
    await rig.assert_quiet()
    assert rig.host.played == []


async def test_speech_without_words_joins_no_turn(rig, hub):
    await rig.start(Puppet(steers=True), follow_ups="steer")
    played = await rig.begin("work")
    assert "cannot hear" in await hub.ask(voice(hub, "words"))
    hub.say("typed")
    assert (await played.turn.follow_ups.get()).prompt.endswith("typed")
    assert len(rig.rows("SELECT * FROM inbox")) == 2


async def test_a_stop_ends_the_transcriber(rig, hub, sleepers):
    await rig.start(transcribe=["sh", "-c", sleepers.escaping])
    hub.say(voice(hub, "words"))
    await sleepers.until(6)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []


async def test_speech_is_never_a_command(rig, hub):
    await rig.start(transcribe=["cat"])
    turn = (await rig.begin(voice(hub, "/new"))).turn
    assert (turn.text, turn.slash_text, rig.host.forgotten) == ("/new", "", [])


async def test_speech_answers_a_choice_and_is_then_done_with(rig, hub):
    played, decision = await asked(rig, TEA)
    answers = {"Number two.": "Black", "green!": "Green", "One.": "One", "/stop": "/stop"}
    for words, chosen in answers.items():
        assert await hub.ask(voice(hub, words)) == f"I heard:\n> {words}"
        assert (await decision).chosen == [chosen]
        decision = asyncio.create_task(played.turn.owner.ask(TEA))
        await hub.reply()
    assert len(rig.rows("SELECT * FROM inbox")) == 1


async def test_speech_approves_nothing_but_may_refuse(rig, hub):
    _, decision = await asked(rig, Action("run", "make"))
    for words in ("Yes.", "/approve", "/approve all"):
        assert (await hub.ask(voice(hub, words))).startswith("I heard")
        assert "speech approves nothing" in (await hub.reply()).text
    assert not decision.done()
    hub.say(voice(hub, "No, use ninja."))
    assert (await decision).feedback == "No, use ninja."
    assert len(rig.rows("SELECT * FROM inbox")) == 1


async def test_speech_that_is_no_answer_keeps_its_place_in_the_queue(rig, hub):
    played, _ = await asked(rig, Action("run", "make"))
    hub.say(voice(hub, "Then the docs."))
    hub.say("And the tests.")
    while not (await hub.reply()).text.startswith("I heard"):
        pass
    played.answer()
    (second := await rig.host.next()).answer()
    assert [second.text, (await rig.host.next()).text] == ["Then the docs.", "And the tests."]


async def test_a_question_outlasts_an_answer_that_cannot_be_heard(rig, hub):
    _, decision = await asked(rig, TEA, transcribe=())
    assert "cannot hear" in await hub.ask(voice(hub, "two"))
    hub.say("2")
    assert (await decision).chosen == ["Black"]
    assert len(rig.rows("SELECT * FROM inbox")) == 1


@pytest.mark.parametrize("cut_by", ["stop", "restart", "recall"])
async def test_an_answer_that_is_being_heard_is_a_waiting_message(rig, hub, tmp_path, cut_by):
    begun, go_on = tmp_path / "begun", tmp_path / "go on"
    script = 'echo $$ >> "$0"; until [ -e "$1" ]; do sleep 0.02; done; cat "$2"'
    _, decision = await asked(rig, TEA, ["sh", "-c", script, str(begun), str(go_on)])
    sent = hub.say(voice(hub, "two"))
    transcriber = int(await eventually(lambda: begun.exists() and begun.read_text()))
    if cut_by == "stop":
        assert "1 message" in await hub.ask("/stop")
        await eventually(lambda: not psutil.pid_exists(transcriber))
    elif cut_by == "restart":
        await rig.restart()
    else:
        hub.recall(sent)
        await hub.sync()
    go_on.touch()
    if cut_by == "recall":
        await hub.reply()
        hub.say("1")
        assert (await decision).chosen == ["Green"]
    else:
        assert (await rig.host.next()).text == "two"
        assert not (await decision).is_granted


@pytest.mark.parametrize(
    ("language", "words", "digits"),
    [
        ("en", "Option three, please.", "3"),
        ("en", "One and 3", "1 3"),
        ("en", "Two is too slow.", ""),
        ("es", "La opción dos.", "2"),
        ("es", "Two.", "2"),
        ("ko", "이번.", "2"),
    ],
)
def test_spoken_numbers(language, words, digits):
    assert as_digits(words, Phrasebook(language)) == digits


def test_hotwords_are_the_branches_and_then_the_files_that_changed_last(tmp_path):
    def git(*arguments):
        who = ("-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgSign=false")
        subprocess.run(["git", "-C", tmp_path, *who, *arguments], check=True, capture_output=True)

    (tmp_path / "src").mkdir()
    names = ["built.o", "src/oauth.py", *(f"src/old_{number}.py" for number in range(100))]
    for age, name in enumerate(names):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 1000 - age))
    (tmp_path / ".gitignore").write_text("*.o")
    assert hotwords(tmp_path) == ["src", "built.o"]

    git("init", "-b", "fix/login")
    git("commit", "--allow-empty", "-m", "first")
    git("config", "core.fsmonitor", f"touch {tmp_path}/ran")
    found = hotwords(tmp_path)
    assert found[:3] == ["fix/login", "oauth.py", "old_0.py"]
    assert 400 < len(", ".join(found)) <= 500
    assert not (tmp_path / "ran").exists()


def test_a_models_folder_starts_at_the_config_and_must_hold_a_model(tmp_path):
    (config := tmp_path / "config.toml").write_text('voice-model = "./whisper"')
    model = read_file(config)["voice_model"]
    with pytest.raises(SetupError, match=r"lacks model\.bin"):
        checked_model(model)
    (folder := tmp_path / "whisper").mkdir()
    (folder / "model.bin").touch()
    (folder / "tokenizer.json").touch()
    assert (checked_model(model), checked_model("small")) == (str(folder), "small")
