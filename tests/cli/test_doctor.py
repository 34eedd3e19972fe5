import sys

from tests.kit.specimens import on

CAT = ("--host", "command", "--", "cat")


async def problems(clawhold, *arguments):
    result = await clawhold("doctor", *arguments)
    lines = [line.split(maxsplit=2) for line in result.out.splitlines()]
    found = {subject: text for mark, subject, text in lines if mark == "PROBLEM"}
    assert result.code == bool(found)
    assert "server" not in found or ["ok", "server"] not in [line[:2] for line in lines]
    return found


async def test_a_healthy_setup_has_no_problem_and_its_bridge_is_not_disturbed(
    hub, puppet, clawhold
):
    result = await clawhold("doctor", *CAT)
    subjects = ["config", "files", "pairing", "server", "holder", "host", "voice", "stop"]
    assert [line.split()[:2] for line in result.out.splitlines()] == [["ok", s] for s in subjects]
    assert (result.code, hub.gateway.connections) == (0, 1)


async def test_each_problem_comes_with_its_fix(clawhold, hub):
    found = await problems(clawhold, "--host", "command", "--", "no-such-tool")
    assert "clawhold pair CODE" in found.pop("pairing")
    assert "Install it" in found.pop("host")
    assert found == {}

    await clawhold.pair()
    (clawhold.home / "agents/default/state.db").chmod(0o644)
    (clawhold.home / "config.toml").write_text("freinds = true")
    hub.revoke()
    found = await problems(clawhold, *CAT)
    assert "'friends'" in found["config"]
    assert "chmod 600" in found["files"]
    assert "--repair" in found["server"]

    await hub.__aexit__()
    assert "Cannot reach the server" in (await problems(clawhold, *CAT))["server"]


async def test_a_host_that_is_logged_out_is_a_problem(rig, clawhold):
    program = clawhold.cwd / "claude"
    program.write_text(
        f"#!{sys.executable}\nimport sys; print('1.0'); sys.exit('auth' in sys.argv)"
    )
    program.chmod(0o700)
    found = await problems(clawhold, "--host", "claude", "--", "./claude")
    assert found == {"host": "Claude Code is not logged in. Run: claude auth login"}


@on("claude", "codex")
async def test_a_real_host_is_found_with_its_version(rig, clawhold, specimen):
    clawhold.env |= specimen.host.env
    result = await clawhold("doctor", "--host", specimen.kind, "--", specimen.host.argv[0])
    assert result.code == 0, result.out
    assert {"claude": "2.1.358", "codex": "0.177.3"}[specimen.kind] in result.out


async def test_it_changes_nothing_that_it_finds(rig, clawhold):
    rig.agent.home.folder.chmod(0o755)
    for _ in range(2):
        assert "chmod 700" in (await problems(clawhold, *CAT))["files"]


async def test_a_persona_that_a_turn_could_not_read_is_a_problem(rig, clawhold):
    (clawhold.cwd / "clawchat").mkdir()
    (clawhold.cwd / "clawchat/agent.md").write_text("Be brief.", "utf-16")
    assert "Save it as UTF-8" in (await problems(clawhold, *CAT))["persona"]


async def test_a_speech_model_without_the_extra_is_a_problem(rig, clawhold):
    (config := clawhold.home / "config.toml").write_text('voice-model = "small"')
    assert "[voice]" in (await problems(clawhold, *CAT))["voice"]
    config.write_text('voice-model = "small"\ntranscribe = "cat"')
    assert await problems(clawhold, *CAT) == {}
