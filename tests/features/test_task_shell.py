"""A task's shell takes what the owner's start-up files define, and none of their mischief."""

import asyncio
import os
import shutil

import pytest

from clawhold.features.tasks.output import Output
from clawhold.features.tasks.run import Run
from clawhold.hosts.shell import Shell, exports
from tests.kit.processes import eventually

SHELLS = [shell for name in ("bash", "zsh") if (shell := shutil.which(name))]


@pytest.fixture(params=SHELLS)
def task(request, tmp_path):
    def task(rc, command, *how):
        for name in (".bashrc", ".zshrc"):
            (tmp_path / name).write_text(rc)
        shell = Shell(request.param, {"HOME": str(tmp_path), "PATH": os.defpath}, *how)
        return Run(command, tmp_path, shell, Output(tmp_path, 1))

    return task


async def output_of(run, folder):
    await run.finish()
    assert run.ending == "exit code 0"
    return Output(folder, 1).tail(1000)


async def test_it_has_the_definitions_but_no_token_noise_or_other_folder(task, tmp_path, sleepers):
    rc = "echo Hi; read x; cd /; f() { echo $A $B; }; alias g=f; export A=1 B=1 CLAWCHAT_TOKEN=1\n"
    command = "g; echo $PWD$CLAWCHAT_TOKEN; test -c /dev/stdin"
    run = task(f"{rc}{sleepers.sleep} &", command, "everything", ["if (", *exports({"B": "'$x"})])
    async with asyncio.timeout(5):
        assert await output_of(run, tmp_path) == f"1 '$x\n{tmp_path}\n"
    assert not sleepers.alive()


@pytest.mark.parametrize("rc", ["exit 1", "exec true", "sleep 60"])
async def test_it_runs_though_a_start_up_file_fails(task, tmp_path, monkeypatch, rc):
    monkeypatch.setattr("clawhold.features.tasks.run._PROFILE_WITHIN", 0.3)
    assert await output_of(task(rc, "echo ran", "variables"), tmp_path) == "ran\n"


async def test_one_that_is_ended_during_start_up_never_runs(task, tmp_path, sleepers):
    run = task(f"touch begun; {sleepers.sleep}", "touch ran", "variables")
    finishing = asyncio.create_task(run.finish())
    await eventually((tmp_path / "begun").exists)
    run.dismissed.set()
    await finishing
    assert not (tmp_path / "ran").exists()
    assert not sleepers.alive()
