"""`clawhold run`: what it refuses before connecting, its config, and several agents."""

import sys

import pytest

from clawhold.daemon.config import load_config
from clawhold.daemon.home import Home
from clawhold.errors import SetupError
from tests.kit.processes import eventually

ECHO = ("--host", "command", "--", "echo", "pong")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--host", "command", "--", "no-such-tool"), "'no-such-tool' was not found"),
        (("--workdir", "gone", *ECHO), "workdir is not a folder"),
        (("--host", "acp"), "--host acp -- PROGRAM"),
        (("--", "echo"), "add --host command"),
        ((), "Neither claude nor codex is on PATH"),
        (("--turn-timeout", "0", *ECHO), "above 0"),
        (("--language", "Spanish", *ECHO), "such as es"),
        (("--agent", "../x", *ECHO), "cannot name an agent"),
    ],
)
async def test_a_wrong_option_is_named_before_anything_connects(clawhold, hub, arguments, words):
    await clawhold.pair()
    if not arguments:
        clawhold.env["PATH"] = str(clawhold.cwd)
    result = await clawhold("run", *arguments)
    assert (result.code, result.out) == (1, "")
    assert words in result.err
    assert hub.gateway.connections == 0


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo hi\n", "must begin with a line such as #!"),
        ("\ufeff#!/bin/sh\necho hi\n", "no BOM"),
        ("#!/usr/bin/env sh\r\necho hi\r\n", "Windows line ends"),
        ("#! /no/python -u\n", "names '/no/python'"),
    ],
)
async def test_a_script_that_cannot_start_is_named_with_its_fault(clawhold, hub, script, words):
    await clawhold.pair()
    (program := clawhold.cwd / "tool").write_bytes(script.encode())
    program.chmod(0o700)
    assert words in (await clawhold("run", "--host", "command", "--", "./tool")).err
    assert hub.gateway.connections == 0


async def test_without_a_pairing_it_says_how_and_exits_so_that_no_service_retries(clawhold):
    result = await clawhold("run", *ECHO)
    assert result.code == 78
    assert "clawhold pair CODE" in result.err


async def test_a_second_holder_is_refused(clawhold, hub):
    await clawhold.pair()
    await clawhold.run(*ECHO)
    assert "only one holder" in (await clawhold("run", *ECHO)).err
    assert hub.gateway.connections == 1


async def test_the_default_host_is_the_first_on_the_path_and_is_named(clawhold):
    (program := clawhold.cwd / "codex").write_text(f"#!{sys.executable}\n")
    program.chmod(0o700)
    clawhold.env["PATH"] = str(clawhold.cwd)
    await clawhold.pair()
    await clawhold.run()
    assert "host: Codex" in clawhold.log.read_text()


async def test_all_runs_each_agent_by_its_own_config_and_outlives_a_failure(clawhold, hub):
    for name in ("one", "two", "broken"):
        await clawhold.pair("--agent", name)
        line = "hots = 1" if name == "broken" else f'command = ["echo", "{name}"]'
        (clawhold.home / "agents" / name / "config.toml").write_text(line)
    (clawhold.home / "config.toml").write_text('host = "command"')
    one, two, _ = (agent.chat for agent in hub.agents)
    bridge = await clawhold.run("--all", connections=2)
    for chat, name in ((one, "one"), (two, "two")):
        await hub.reply(chat)
        assert await hub.ask("who?", chat=chat) == name
    assert "Did you mean 'host'?" in clawhold.log.read_text()

    hub.gateway.peers[0].close(4010)
    await eventually(lambda: "has taken over" in clawhold.log.read_text())
    await hub.until(lambda: len(hub.gateway.peers) == 1)
    assert await hub.ask("/stop", chat=hub.gateway.peers[0].agent.chat) == "Nothing is running."
    bridge.terminate()
    assert await bridge.wait() == 0


def configured(tmp_path, content, **flags):
    (tmp_path / "config.toml").write_bytes(content)
    return load_config(Home(root=tmp_path), flags)


def test_a_config_saved_on_windows_reads_like_a_clean_one(tmp_path):
    text = 'language = "es"\nturn-timeout = 60\n[projects]\n"café" = "site"\n'
    clean = configured(tmp_path, text.encode())
    assert (clean.language, clean.turn_timeout) == ("es", 60)
    assert clean.projects == {"café": tmp_path / "site"}
    assert configured(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig")) == clean


def test_a_flag_wins_and_another_host_does_not_inherit_the_command(tmp_path):
    text = b'host = "command"\ncommand = "tool \'a b\'"\nfriends = true'
    assert list(configured(tmp_path, text).command) == ["tool", "a b"]
    config = configured(tmp_path, text, host="claude", friends=False)
    assert (config.host, config.command, config.friends) == ("claude", (), False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'permisions = "full"', "Did you mean 'permissions'"),
        (b'permissions = "all"', "ask, read-only, full"),
        (b"host = claude", "line 1.*straight quotes"),
        (b"friends = True", "lower case"),
        (b'friends = "yes"', "true or false"),
        (b'turn-timeout = "4h"', "number of seconds"),
        (b'workdir = ""', "Name a folder"),
        (b'[projects]\nsite = "."\nhost = "codex"', "host among its projects. Move it above"),
        (b"[projects]\nreliable-delivery = true", "Move it above"),
        (b'workdir = "C:\\Users"', "backslash"),
        ('host = "codex"'.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_in_the_config_is_named_with_its_fix(tmp_path, content, words):
    with pytest.raises(SetupError, match=f"config.toml.*{words}"):
        configured(tmp_path, content)


async def test_version_and_completion(clawhold):
    from clawhold import __version__

    assert (await clawhold("--version")).out == f"clawhold {__version__}\n"
    assert "_CLAWHOLD_COMPLETE" in (await clawhold("completion", "zsh")).out
    asked = {"_CLAWHOLD_COMPLETE": "bash_complete", "COMP_WORDS": "clawhold st", "COMP_CWORD": "1"}
    clawhold.env |= asked
    assert (await clawhold()).out.split() == ["plain,status", "plain,stop"]


async def test_a_home_folder_of_nobody_is_just_a_missing_folder(clawhold):
    await clawhold.pair()
    cat = ("--host", "command", "--", "cat")
    assert "not a folder" in (await clawhold("run", "--workdir", "~no-one/x", *cat)).err
    (clawhold.home / "config.toml").write_text('workdir = "~no-one/x"')
    assert "not a folder" in (await clawhold("run", *cat)).err
    assert "Cannot attach" in (await clawhold("try", stdin=b":attach ~no-one/x\n")).out


async def test_a_model_that_the_host_cannot_take_is_warned_of(clawhold):
    await clawhold.pair()
    await clawhold.run("--model", "opus", "--host", "command", "--", "cat")
    assert "--model has no effect on cat" in clawhold.log.read_text()


async def test_all_ends_for_good_once_every_pairing_is_lost(clawhold, hub):
    assert "No agent is paired" in (await clawhold("run", "--all")).err
    await clawhold.pair()
    hub.revoke()
    result = await clawhold("run", "--all", "--host", "command", "--", "cat")
    assert (result.code, "revoked" in result.err, "is paired" in result.err) == (78, True, False)
    assert "default: revoked by the server" in (await clawhold("status")).out


def test_a_project_may_have_the_name_of_a_key(tmp_path):
    assert configured(tmp_path, b'[projects]\nmodel = "."').projects == {"model": tmp_path}


async def test_a_failed_pairing_leaves_no_agent_to_list_or_run(clawhold):
    assert (await clawhold("pair", "WRONG123", "--agent", "ghost")).code == 1
    for arguments in (["status"], ["run", "--all", *ECHO], ["run", *ECHO]):
        result = await clawhold(*arguments)
        assert "clawhold pair CODE" in result.out + result.err
        assert "ghost" not in result.out + result.err


async def test_all_outlives_an_agent_whose_state_is_damaged(clawhold):
    for name in ("one", "two"):
        await clawhold.pair("--agent", name)
    (clawhold.home / "agents/one/state.db").write_text("not a database" * 100)
    await clawhold.run("--all", *ECHO)
    assert "clawhold.one ERROR" in clawhold.log.read_text()


@pytest.mark.parametrize("command", ["run", "service uninstall"])
async def test_all_and_one_agent_are_not_taken_together(clawhold, command):
    result = await clawhold(*command.split(), "--all", "--agent", "one")
    assert (result.code, "either it or --agent" in result.err) == (2, True)
