"""An owner's days with the service, under a live systemd. `boot.sh` runs this in its machine.

It runs as root beside the hub. The owner is an ordinary user, who logs in through PAM.
"""

import asyncio
import contextlib
import os
import pickle
import shlex
import signal
import sys
import time
from pathlib import Path
from subprocess import PIPE, STDOUT

import psutil
from processes import SHELL_TOOL, Sleepers

from clawhold import Hub, Phrasebook

PART, PACKAGES = sys.argv[1:]
PHRASES = Phrasebook()
INTERRUPTED = "was interrupted when the bridge went down"
HOME = Path("/home/owner")
CONFIG = HOME / ".config/clawhold/config.toml"
GOOD_CONFIG = f"progress = 'off'\nhost = 'command'\ncommand = {SHELL_TOOL!r}\n"
SITE = "~/venv/lib/python3*/site-packages"
UNIT = "clawhold-default.service"
SECRET = "a \"b\" 'c' $d #e \\n\nends with \\"
SAVED_HUB = Path("/root/hub.pickle")
PATIENCE = 300


async def run(*argv):
    process = await asyncio.create_subprocess_exec(
        *argv, stdout=PIPE, stderr=STDOUT, env={"PATH": "/usr/sbin:/usr/bin"}
    )
    said, _ = await process.communicate()
    return process.returncode, said.decode()


async def shell(line, code=0):
    """Run a line in a login of the owner's, and return what it printed."""
    line = f"export PATH=~/venv/bin:$PATH; mkdir -p ~/project; cd ~/project; {line}"
    result, said = await run("runuser", "--login", "owner", "--command", line)
    assert result == code, f"{line} exited with {result}:\n{said}"
    return said


@contextlib.asynccontextmanager
async def logged_in():
    login = await asyncio.create_subprocess_exec(
        "runuser", "--login", "owner", "--command", "echo; cat", stdin=PIPE, stdout=PIPE
    )
    await login.stdout.readline()
    yield
    login.stdin.close()
    await login.wait()


async def unit(key):
    return (await shell(f"systemctl --user show --value --property={key} {UNIT}")).strip()


async def until(look, wanted):
    async with asyncio.timeout(PATIENCE):
        while await look() != wanted:
            await asyncio.sleep(1)


async def reply(hub):
    return (await hub.reply(timeout=PATIENCE)).text


async def ask(hub, text):
    hub.say(text)
    return await reply(hub)


async def answers(hub):
    assert (said := await ask(hub, "echo $((6 * 7))")) == "42", said


async def replace_code(source):
    await shell(f"rm -rf {SITE}/clawhold; cp -r /given/{source}/clawhold {SITE}")


async def start_turn(hub):
    """One that counts its runs, and whose children try to get away."""
    sleepers = Sleepers()
    hub.say(f"echo >> {sleepers.sleep.split()[1]}.runs; {sleepers.escaping}")
    await until(lambda: asyncio.to_thread(lambda: len(sleepers.alive())), 6)
    return sleepers


def runs_of(sleepers):
    return len((HOME / "project" / f"{sleepers.sleep.split()[1]}.runs").read_text())


async def the_release_is_installed_and_upgraded_with_its_unit_unchanged(hub):
    launcher = "from clawhold.cli.main import main; main()"
    await shell(
        f"{sys.executable} -m venv --without-pip ~/venv && cd {SITE} && echo {PACKAGES} > more.pth"
        f" && printf '#!{HOME}/venv/bin/python\\n{launcher}' > ~/venv/bin/clawhold"
        f" && chmod +x ~/venv/bin/clawhold && mkdir -p {CONFIG.parent} && touch {CONFIG}"
    )
    CONFIG.write_text(GOOD_CONFIG)
    await replace_code("released")
    await shell(f"clawhold pair {hub.new_code()} --server {hub.url} && clawhold service install")
    await reply(hub)  # The greeting.
    await answers(hub)
    await replace_code("src")
    assert "runs old code" in await shell("clawhold doctor", code=1)
    await shell("clawhold service restart")
    await answers(hub)
    await shell("clawhold service uninstall")
    assert not hub.is_connected


async def install_names_another_holder_and_takes_over_when_that_ends(hub):
    rival = asyncio.create_task(shell("echo $$ > ~/rival; exec clawhold run"))
    await hub.until(lambda: hub.is_connected, PATIENCE)
    pid = int((HOME / "rival").read_text())
    assert f"(process {pid}) holds" in await shell("clawhold service install", code=1)
    os.kill(pid, signal.SIGTERM)
    await rival
    await answers(hub)


async def install_returns_connected_with_the_shells_variables(hub):
    variables = f"export AWS_PROFILE=work GH_TOKEN={shlex.quote(SECRET)}"
    assert "secrets: GH_TOKEN." in await shell(f"{variables}; clawhold service install")
    await shell(f"{variables}; clawhold service install --copy-secrets")
    assert hub.is_connected
    assert "GH_TOKEN" not in await shell(f"systemctl --user cat {UNIT}")
    hub.say('printf %s "$AWS_PROFILE $GH_TOKEN" > seen; echo written')
    assert await reply(hub) == "written"
    assert (HOME / "project/seen").read_text() == f"work {SECRET}"


async def after_a_crash_in_mid_turn_it_restarts_and_runs_nothing_twice(hub):
    sleepers, pid = await start_turn(hub), await unit("MainPID")
    os.kill(int(pid), signal.SIGKILL)
    await until(lambda: asyncio.to_thread(sleepers.alive), [])
    assert INTERRUPTED in (said := await reply(hub)), said
    await answers(hub)
    assert await unit("MainPID") != pid
    assert runs_of(sleepers) == 1


async def a_stop_from_the_chat_leaves_no_process(hub):
    sleepers = await start_turn(hub)
    assert await ask(hub, "/stop") == PHRASES.stopped()
    assert not sleepers.alive()


async def stopping_the_service_in_mid_turn_leaves_no_process_and_tells_the_owner(hub):
    sleepers = await start_turn(hub)
    await shell(f"systemctl --user stop {UNIT}")
    assert not sleepers.alive()
    assert (await unit("ActiveState"), await unit("Result")) == ("inactive", "success")
    await shell("clawhold service restart")
    assert INTERRUPTED in (said := await reply(hub)), said
    await answers(hub)
    assert runs_of(sleepers) == 1


async def a_wrong_setup_is_told_once_and_not_restarted(hub):
    env_file = HOME / ".local/state/clawhold/agents/default.env"
    for file, wrong, cause in [
        (CONFIG, b"freinds = true", "Did you mean 'friends'?"),
        (env_file, "A=é".encode("latin-1"), "not UTF-8"),
    ]:
        good = file.read_bytes()
        file.write_bytes(wrong)
        hub_has = len(hub.sent)
        assert cause in await shell("clawhold service restart", code=1)
        assert cause in await reply(hub)
        assert (await unit("SubState"), await unit("ExecMainStatus")) == ("failed", "78")
        assert len(hub.sent) == hub_has + 1
        hub.say("echo waited")
        file.write_bytes(good)
        await shell("clawhold service restart")
        assert await reply(hub) == "waited"


async def without_its_folder_it_starts_and_says_so(hub):
    await shell("cd; mv project moved; clawhold service restart")
    assert "project" in await ask(hub, "pwd")
    await shell("cd; rmdir project; mv moved project")
    assert await ask(hub, "echo next") == f"{HOME}/project"  # The first has waited.
    assert await reply(hub) == "next"


async def new_code_waits_for_the_turn_and_then_restarts_by_itself(hub):
    sleepers, pid = await start_turn(hub), await unit("MainPID")
    await shell(f"sed -i 's/^idle = \"/&New: /' {SITE}/clawhold/commands/languages/en.toml")
    assert (said := await reply(hub)) == PHRASES.say("upgrade.restarts"), said
    assert (len(sleepers.alive()), await unit("MainPID")) == (6, pid)
    connections = hub.gateway.connections
    assert await ask(hub, "/stop") == PHRASES.stopped()
    await hub.until(lambda: hub.gateway.connections > connections, PATIENCE)
    assert await ask(hub, "/stop") == f"New: {PHRASES.nothing_running()}"


async def without_linger_it_ends_at_logout_as_doctor_says(hub):
    async with logged_in():
        await answers(hub)
        assert "loginctl enable-linger" in await shell("clawhold doctor", code=1)
    await hub.until(lambda: not hub.is_connected, PATIENCE)


async def with_linger_it_outlives_the_logout(hub):
    async with logged_in():
        await shell("loginctl enable-linger")
        await answers(hub)
        await shell("clawhold doctor")
        bridge = psutil.Process(int(await unit("MainPID")))
    state = ("loginctl", "show-user", "owner", "--property=State")
    await until(lambda: run(*state), (0, "State=lingering\n"))
    await asyncio.sleep(15)  # Without linger, logind ends a user's services after 10 s.
    await answers(hub)
    assert bridge.is_running()


async def after_a_reboot_with_nobody_logged_in_it_answers_what_waited(hub):
    assert await reply(hub) == "waited"
    assert await run("loginctl", "list-sessions", "--no-legend") == (0, "")
    await answers(hub)


async def uninstall_leaves_no_unit_and_no_process(hub):
    bridge = psutil.Process(int(await unit("MainPID")))
    family = [bridge, *bridge.children(recursive=True)]
    await shell("clawhold service uninstall")
    assert not [process for process in family if process.is_running()]
    assert not list(HOME.glob(".config/systemd/**/clawhold*"))


async def play(hub, *steps):
    for step in steps:
        began, title = time.monotonic(), step.__name__.replace("_", " ")
        try:
            await step(hub)
        except BaseException:
            print(f"| FAILED     {title}", flush=True)
            print((await run("journalctl", "--lines=15", "_UID=1000"))[1])
            raise
        print(f"| ok {time.monotonic() - began:4.0f} s  {title}")


async def before_reboot():
    print("|", (await run("systemctl", "--version"))[1].splitlines()[0])
    async with Hub() as hub:
        async with logged_in():
            await play(
                hub,
                the_release_is_installed_and_upgraded_with_its_unit_unchanged,
                install_names_another_holder_and_takes_over_when_that_ends,
                install_returns_connected_with_the_shells_variables,
                after_a_crash_in_mid_turn_it_restarts_and_runs_nothing_twice,
                a_stop_from_the_chat_leaves_no_process,
                stopping_the_service_in_mid_turn_leaves_no_process_and_tells_the_owner,
                a_wrong_setup_is_told_once_and_not_restarted,
                without_its_folder_it_starts_and_says_so,
                new_code_waits_for_the_turn_and_then_restarts_by_itself,
            )
        await play(
            hub, without_linger_it_ends_at_logout_as_doctor_says, with_linger_it_outlives_the_logout
        )
    # The real hub would not go down with the machine.
    kept = {name: getattr(hub, name) for name in ("owner", "users", "chats", "agents", "grants")}
    SAVED_HUB.write_bytes(pickle.dumps((int(hub.url.rpartition(":")[2]), kept)))


async def after_reboot():
    port, kept = pickle.loads(SAVED_HUB.read_bytes())
    vars(hub := Hub(port)).update(kept)
    hub.say("echo waited")
    async with hub:
        await play(
            hub,
            after_a_reboot_with_nobody_logged_in_it_answers_what_waited,
            uninstall_leaves_no_unit_and_no_process,
        )


asyncio.run({"before_reboot": before_reboot, "after_reboot": after_reboot}[PART]())
print(PART, "passed")
