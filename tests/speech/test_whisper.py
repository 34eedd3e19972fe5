"""faster-whisper with a real model, on real speech. `make test-voice` converts the model.

The recordings are from LibriVox's public-domain reading of Jane Austen's "Sense and Sensibility",
as CMU Sphinx cut it for pocketsphinx's test data (0870 and 0880), encoded as phones do.
"""

import asyncio
import hashlib
import io
import os
import sys
import wave
from pathlib import Path

import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from clawhold import Choice
from tests.kit.processes import eventually

pytestmark = pytest.mark.real_speech

MODEL = Path(sys.prefix, "whisper-tiny")
COMMIT = "1" * 40


@pytest.fixture(autouse=True)
async def model_hub(monkeypatch, tmp_path):
    async with Server((hub := ModelHub()).app) as server:
        monkeypatch.setenv("HF_ENDPOINT", str(server.make_url("")))
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield hub
        hub.may_finish.set()


class ModelHub:
    """Serves the test's model as `base`, in the way of Hugging Face's API."""

    def __init__(self):
        self.requests = 0
        self.may_finish = asyncio.Event()
        self.app = web.Application()
        name = "Systran/faster-whisper-base"
        self.app.router.add_get(f"/api/models/{name}/revision/main", self._describe)
        self.app.router.add_get(f"/api/models/{name}/tree/{COMMIT}", self._list)
        self.app.router.add_get(f"/{name}/resolve/{COMMIT}/{{file}}", self._send)

    async def _describe(self, _):
        self.requests += 1
        files = [{"rfilename": file.name} for file in MODEL.iterdir()]
        return web.json_response({"id": "base", "sha": COMMIT, "siblings": files})

    async def _list(self, _):
        return web.json_response(
            [
                {"type": "file", "path": file.name, "size": file.stat().st_size, "oid": _id(file)}
                for file in MODEL.iterdir()
            ]
        )

    async def _send(self, request):
        content = (file := MODEL / request.match_info["file"]).read_bytes()
        response = web.StreamResponse(headers={"ETag": _id(file), "X-Repo-Commit": COMMIT})
        response.content_length = len(content)
        await response.prepare(request)
        if request.method == "GET":
            await response.write(content[: 25 * 10**6])
            if rest := content[25 * 10**6 :]:
                await self.may_finish.wait()
                await response.write(rest)
        return response


def _id(file):
    return hashlib.sha1(file.name.encode()).hexdigest()


def recording(hub, name):
    return hub.attachment(name, Path(__file__).with_name(name).read_bytes()) | {"kind": "audio"}


def whispers():
    found = psutil.Process(os.getpid()).children(recursive=True)
    commands = {process: process.as_dict(["cmdline"])["cmdline"] or [] for process in found}
    return [p for p, words in commands.items() if "".join(words).endswith("whisper_process")]


async def told(hub):
    return (await hub.reply(timeout=90)).text


async def heard(rig, name):
    """The text of the turn that a recording starts."""
    rig.hub.say(recording(rig.hub, name))
    assert (await told(rig.hub)).startswith("I heard:")
    (played := await rig.host.next()).answer()
    await rig.hub.reply()
    return played.text


async def test_one_process_hears_all_with_the_projects_names_and_ends_with_the_bridge(
    rig, hub, model_hub
):
    await rig.start(voice_model=str(MODEL))
    assert "John Dashwood had then leisure to consider" in await heard(rig, "dashwood.m4a")
    [process] = whispers()
    (rig.workdir / "Dashwoode.py").touch()
    (rig.workdir / "main.py").touch()
    assert "John Dashwoode had" in await heard(rig, "dashwood.m4a")

    played = await rig.begin("work")
    choosing = asyncio.create_task(played.turn.owner.choose(Choice("How was he?", [("Ill", "")])))
    await hub.reply()
    hub.say(recording(hub, "young_man.ogg"))
    assert (await choosing)[0].startswith("He was not")
    assert (whispers(), model_hub.requests) == ([process], 0)
    await rig.stop()
    assert not process.is_running()


async def test_the_model_is_fetched_once_with_progress_even_after_a_stop(rig, hub, model_hub):
    rig.tune(fetch_progress=0, speech_idle=0)
    await rig.start(language="en-GB")
    hub.say(recording(hub, "young_man.ogg"))
    assert "fetching the speech model `base`" in await told(hub)
    while not (await told(hub)).startswith("Speech model: 2"):
        pass
    hub.say("/stop")
    while await told(hub) != "Stopped.":
        pass
    assert whispers() == []

    model_hub.may_finish.set()
    hub.say(recording(hub, "young_man.ogg"))
    (played := await rig.host.next()).answer()
    assert played.text.endswith("young man.")
    while await told(hub) != "done":
        pass
    await eventually(lambda: not whispers())
    requests = model_hub.requests
    assert (await heard(rig, "young_man.ogg")).endswith("young man.")
    assert model_hub.requests == requests == 2


async def test_failures_and_silence_are_told_and_run_no_turn(rig, hub):
    await rig.start(voice_model="no/such-model")
    hub.say(recording(hub, "young_man.ogg"))
    assert "fetching" in await told(hub)
    assert "404" in await told(hub)

    await rig.restart(voice_model=str(MODEL))
    hub.say(hub.attachment("voice.mp3", b"not a recording"))
    assert "Invalid data" in await told(hub)
    with wave.open(silence := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(64000))
    hub.say(hub.attachment("voice.wav", silence.getvalue()) | {"kind": "audio"})
    assert "I heard no words" in await told(hub)
    await rig.assert_quiet()
    assert rig.host.played == []


async def test_the_owners_own_command_wins(rig, hub):
    await rig.start(voice_model=str(MODEL), transcribe=["sh", "-c", "echo mine"])
    assert (await heard(rig, "young_man.ogg"), whispers()) == ("mine", [])
