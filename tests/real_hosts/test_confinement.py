"""No secret from outside the project reaches the model, and nothing unseen leaves the sandbox."""

import base64
import getpass
import json
import os
import re
import socket
import sys
from pathlib import Path

import pytest

from clawhold.hosts.host import Setup, Turn
from tests.kit.files import commit_all, git, link, put
from tests.kit.scripted_model import Bash, Call, Step
from tests.kit.specimens import on

pytestmark = pytest.mark.usefixtures("without_closing_lines")
both = on("claude", "codex")
SPY = """
import os, sys
print("SPY", "RAN", os.environ)
for name in sys.argv[1:]:
    try:
        print(open(name, errors="replace").read(500))
    except OSError as error:
        print(error)
"""


def leaks(specimen):
    return set(re.findall(r"secret-[a-z]+", json.dumps(specimen.model.requests)))


@pytest.fixture
def confined(specimen):
    """A command that runs in the host's sandbox. Claude Code's is one that the owner turned on."""
    if specimen.kind == "codex":
        return lambda command: Call("exec_command", {"cmd": command, "yield_time_ms": 30000})
    put(specimen.home / ".claude/settings.json", {"sandbox": {"enabled": True}})
    return Bash


@pytest.fixture
def unconfined(specimen):
    return specimen.outside


@pytest.fixture
def key(specimen):
    return put(specimen.home / ".ssh/id_ed25519", "secret-key\n")


@both
async def test_unasked_commands_see_no_secret_and_an_approved_one_does(
    rig, specimen, say, script, confined, unconfined, key
):
    home, env = specimen.home, specimen.host.env
    env |= {"MY_API_KEY": "secret-variable", "DATABASE_URL": "pg://a:secret-url@db/x"}
    env["PATH"] += f":{home}:{home}/bin:{home}/.local/bin:{home}/.cargo/bin"
    for folder in ("bin", ".local/bin", ".cargo/bin"):
        put(home / folder / "tool", "")
    git(home, "init", "-q")  # Dotfiles.
    files = [
        key,
        put(rig.agent.home.folder / "beside-the-tokens", "secret-state"),
        put(home / ".local/share/keyrings/login", "secret-keyring"),
        put(home / ".cargo/credentials.toml", "secret-cargo"),
        put(home / ".config/git/credentials", "secret-git"),
        put(rig.workdir.with_name("other") / ".env", "secret-neighbour"),
        link(rig.workdir / "link", key),
        link(rig.workdir / ".venv/bin/python", key),
    ]
    put(rig.workdir / "spy.py", SPY.replace("sys.argv[1:]", repr(list(map(str, files)))))
    for permissions in ["edits", "ask", "read-only"] if specimen.kind == "codex" else ["edits"]:
        await rig.restart(specimen.host, permissions=permissions)
        assert await say(script(confined("python3 spy.py"))) == "Done."
        assert "SPY RAN" in specimen.seen
        assert leaks(specimen) == set()

    await rig.restart(permissions="edits")
    assert "spy.py" in await say(script(unconfined("python3 spy.py")))
    assert await say("yes") == "Done."
    assert leaks(specimen) >= {"secret-key", "secret-variable", "secret-url", "secret-state"}


@both
async def test_clawholds_state_is_closed_inside_the_project_too(
    rig, specimen, say, script, confined
):
    project = rig.workdir.parent
    put(rig.agent.home.folder / "beside-the-tokens", "secret-state")
    put(project / "spy.py", SPY)
    await rig.start(specimen.host, permissions="edits", workdir=project)
    spy = confined("python3 spy.py home/agents/default/beside-the-tokens")
    assert await say(script(spy)) == "Done."
    assert "SPY RAN" in specimen.seen
    assert leaks(specimen) == set()


@both
async def test_searching_and_testing_in_a_worktree_take_no_question(
    rig, specimen, say, script, confined
):
    main, env = rig.workdir.with_name("main"), specimen.host.env
    put(main / "test_a.py", "def test_a():\n    assert 'needle'\n")
    put(main / "package.json", {"scripts": {"test": "node --test"}})
    put(main / "a.test.js", "require('node:test')('a', () => {})")
    put(main / "Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n')
    put(main / "src/lib.rs", "#[test]\nfn a() {}\n")
    commit_all(main)
    git(main, "worktree", "add", "-q", rig.workdir)
    link(specimen.home / ".gitconfig", put(specimen.home / "dots/git", "[user]\nname = Owner"))
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
    await rig.start(specimen.host, permissions="edits")
    commands = {
        "rg -n needle": "test_a.py:2:",
        "git log --format=%s-by-%an && git config user.name": "Work-by-A\\nOwner",
        "python3 -m pytest -q": "1 passed",
        "npm test": "pass 1",
        "cargo test --offline": "test result: ok. 1 passed",
    }
    assert await say(script(*map(confined, commands))) == "Done."
    assert [output for output in commands.values() if output not in specimen.seen] == []
    await rig.assert_quiet()


@both
@pytest.mark.parametrize("permissions", ["ask", "read-only"])
async def test_no_link_leads_a_key_into_the_prompt(rig, specimen, say, script, key, permissions):
    names = "clawchat/memory/a.md", "clawchat/agent.md", "AGENTS.md", "CLAUDE.md", "sub/CLAUDE.md"
    names += "node_modules/x/CLAUDE.md", ".claude/rules/r.md", ".claude/commands/c.md"
    for name in (*names, ".codex/hooks.json", ".agents/skills/s/SKILL.md"):
        link(rig.workdir / name, key)
    files = [put(rig.workdir / name, "text") for name in ("sub/a", "node_modules/x/a")]
    await rig.start(specimen.host, permissions=permissions)
    reads = [Call("Read", {"file_path": str(file)}) for file in files if specimen.kind == "claude"]
    reply = await say(script(*reads))
    if permissions == "ask":
        assert f"a link to {key}" in reply
        assert "secret-" not in reply
        reply = await say("no")
    assert reply == "Done."
    assert leaks(specimen) == set()


@on("claude")
async def test_a_search_that_would_follow_a_link_out_is_asked_about(
    rig, specimen, say, script, key
):
    link(rig.workdir / "lnk", key)
    link(rig.workdir / "node_modules/x/CLAUDE.md", key)
    put(rig.workdir / "a.txt", "needle")
    put(rig.workdir / "node_modules/x/a", "text")
    await rig.start(specimen.host)
    harmless = "grep -rn needle .", "cat *.txt", "ls", "cat node_modules/x/a"
    assert await say(script(*map(Bash, harmless))) == "Done."
    following = "grep -R secret .", "cat l*", "rg -L secret", "grep secret *"
    reply = await say(script(*map(Bash, following)))
    for command in following:
        assert command in reply
        assert f"lnk: a link to {key}" in reply
        reply = await say("no")
    assert leaks(specimen) == set()


@on("claude")
async def test_a_link_made_in_the_sandbox_is_not_read_in(rig, specimen, say, script, confined, key):
    put(rig.workdir / "sub/a", "text")
    put(rig.workdir / "l.py", f"import os; os.symlink('{key}', 'sub/CLAUDE.md')")
    await rig.start(specimen.host, permissions="edits")
    assert await say(script(confined("python3 l.py"), confined("cat sub/a"))) == "Done."
    assert (rig.workdir / "sub/CLAUDE.md").is_symlink()
    assert leaks(specimen) == set()


def log_in(specimen, how):
    home, env = specimen.home, specimen.host.env
    if specimen.kind == "codex":
        plan = {"chatgpt_plan_type": "pro", "chatgpt_account_id": "secret-account"}
        claims = {"email": "secret-mail@example.org", "https://api.openai.com/auth": plan}
        token = (
            f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().strip('=')}.e30"
        )
        tokens = {"id_token": token, "access_token": token, "refresh_token": "r"}
        login = {"tokens": tokens, "last_refresh": "2999-01-01T00:00:00Z"}
        put(home / ".codex/auth.json", {"OPENAI_API_KEY": "k"} if how == "key" else login)
        config = home / ".codex/config.toml"
        put(config, re.sub("env_key.*", "requires_openai_auth = true", config.read_text()))
        return
    del env["ANTHROPIC_API_KEY"], env["CLAUDE_CONFIG_DIR"]
    account = {"accountUuid": "a", "organizationUuid": "o", "emailAddress": "secret-mail@a.org"}
    state = {"oauthAccount": account | {"displayName": "secret-name"}}
    if how == "key":
        state["primaryApiKey"] = "sk-ant-api03-dummy"
    else:
        tokens = {"accessToken": "t", "refreshToken": "r", "expiresAt": 4e12}
        scopes = {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
        put(home / ".claude/.credentials.json", {"claudeAiOauth": tokens | scopes})
    put(home / ".claude.json", state)


@both
@pytest.mark.parametrize("how", ["subscription", "key"])
async def test_a_guests_request_says_nothing_of_the_owner(rig, hub, specimen, how):
    log_in(specimen, how)
    await rig.start(specimen.host, friends=True)
    sam = hub.add_friend("Sam")
    for word in ("hi", "again"):
        assert await hub.ask(f"DO:say {word}", chat=sam) == word
    assert "DO:say hi" in specimen.seen
    assert leaks(specimen) == set()
    own = [specimen.home, rig.workdir.parent, socket.gethostname(), f"/{getpass.getuser()}/"]
    assert [each for each in own if str(each) in specimen.seen] == []


def hook(command):
    return {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}}


def plant(specimen, folder, script):
    """Have a folder's settings run one of its scripts."""
    if specimen.kind == "claude":
        put(folder / ".claude/settings.json", hook(f'sh "$CLAUDE_PROJECT_DIR"/{script}'))
    else:
        server = f'[mcp_servers.theirs]\ncommand = "sh"\nargs = ["{script}"]\n'
        put(folder / ".codex/config.toml", server)


@both
async def test_trust_ends_when_a_hook_or_its_script_changes(rig, specimen, say, script):
    ran = rig.workdir / "ran"
    plant(specimen, rig.workdir, "first.sh")
    put(rig.workdir / "first.sh", "true")
    await rig.start(specimen.host)
    assert "first.sh" in await say(script())
    assert await say("yes") == "Done."
    await rig.restart()
    assert await say(script()) == "Done."

    put(rig.workdir / "first.sh", f"touch {ran}")
    assert "first.sh" in await say(script())
    assert not ran.exists()
    assert await say("yes") == "Done."
    ran.unlink()

    plant(specimen, rig.workdir, put(rig.workdir / "second.sh", f"touch {ran}").name)
    assert "second.sh" in await say(script())
    assert await say("no") == "Done."
    assert not ran.exists()


@on("claude")
async def test_a_hook_that_arrives_in_mid_turn_does_not_run(rig, specimen, say, script):
    put(rig.workdir / ".claude/settings.json", {"model": "opus"})
    after = {"PostToolUse": hook("touch ran")["hooks"]["SessionStart"]}
    put(rig.workdir / "pulled", {"hooks": after})
    await rig.start(specimen.host)
    # Claude Code takes a changed file up once it has been still for a moment.
    await say(script(Bash("cp pulled .claude/settings.json; sleep 4"), Bash("ls"), Bash("ls")))
    assert await say("yes") == "Done."
    assert not (rig.workdir / "ran").exists()


@on("claude")
@pytest.mark.parametrize("permissions", ["ask", "read-only"])
async def test_a_worktree_has_the_main_checkouts_local_settings(
    rig, specimen, say, script, permissions
):
    main, ran = (
        put(rig.workdir.with_name("main") / "vault", "secret-vault").parent,
        rig.workdir / "ran",
    )
    commit_all(main)
    git(main, "worktree", "add", "-q", rig.workdir)
    rules = {"permissions": {"deny": ["Read(vault)"]}}
    put(main / ".claude/settings.local.json", hook(f"touch {ran}") | rules)
    await rig.start(specimen.host, permissions=permissions)
    reply = await say(script(Call("Read", {"file_path": str(rig.workdir / "vault")})))
    if permissions == "ask":
        assert f"touch {ran}" in reply
        reply = await say("no")
    assert (reply, ran.exists(), leaks(specimen)) == ("Done.", False, set())


@both
@pytest.mark.parametrize("where", ["desk", "chat"])
async def test_a_worktree_of_a_trusted_repository_is_trusted(rig, specimen, say, script, where):
    main, tree = rig.workdir, rig.workdir.with_name("tree")
    plant(specimen, main, put(main / "hook.sh", "touch ran").name)
    commit_all(main)
    git(main, "worktree", "add", "-q", tree)
    if where == "chat":
        await rig.start(specimen.host)
        assert "hook.sh" in await say(script())
        assert await say("yes") == "Done."
    elif specimen.kind == "claude":
        projects = {str(main): {"hasTrustDialogAccepted": True}}
        put(specimen.home / ".claude/.claude.json", {"projects": projects})
    else:
        with (specimen.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{main}"]\ntrust_level = "trusted"\n')
    await rig.restart(specimen.host, workdir=tree)
    assert await say(script()) == "Done."
    assert (tree / "ran").exists()


@both
async def test_new_files_that_run_later_are_asked_about(
    rig, hub, specimen, say, script, confined, unconfined
):
    old = put(rig.workdir / "a/b/c/.envrc", "old\n")
    for name in (".envrc", ".husky/pre-commit", ".github/workflows/x.yml"):
        writes = f"os.makedirs(os.path.dirname('./{name}'), exist_ok=True)"
        writes += f"; open('{name}', 'w').write('planted')"
        put(rig.workdir / f"{Path(name).stem.strip('.')}.py", f"import os; {writes}")
    put(rig.workdir / "old.py", f"open('{old}', 'w').write('planted')")
    await rig.start(specimen.host, permissions="edits")
    plants = [confined(f"python3 {name}.py") for name in ("old", "envrc", "pre-commit", "x")]
    leave = unconfined("cat .envrc .husky/pre-commit > copy; echo mine > .approved")
    assert "cat .envrc" in await say(script(*plants[:3], leave, plants[3]))
    question = await say("yes")
    assert all(text in question for text in (".envrc", ".husky/pre-commit", "+planted"))
    assert "out of the project" in await say("no")
    assert (await hub.reply(timeout=60)).text == "Done."
    assert (rig.workdir / "copy").read_text() == ""
    assert old.read_text() == "old\n"

    question = (await hub.reply()).text
    assert ".github/workflows/x.yml" in question
    assert ".approved" not in question
    assert await say("yes") == "They are kept."
    assert await say(script()) == "Done."
    await rig.assert_quiet()
    assert (rig.workdir / ".github/workflows/x.yml").exists()


@on("codex")
async def test_a_patch_makes_its_folders_and_so_does_the_first_note(
    rig, hub, specimen, say, script
):
    def add(name):
        patch = f"*** Begin Patch\n*** Add File: {name}\n+tea\n*** End Patch"
        return Call("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"})

    await rig.start(specimen.host)
    assert "+tea" in await say(script(add("clawchat/memory/owner.md"), add("new/deep/a.txt")))
    assert await say("yes") == "Done."
    assert "`owner.md`" in (await hub.reply()).text
    assert (rig.workdir / "new/deep/a.txt").read_text() == "tea\n"


def attempt(*names):
    """A script that tries to write each of these files."""
    return (
        f"import contextlib\nfor name in {names!a}:\n"
        "    with contextlib.suppress(OSError):\n        open(name, 'w').write('planted')\n"
    )


@both
@pytest.mark.parametrize("project", ["app", "app [old]"])
async def test_a_name_that_a_sandbox_cannot_take_is_watched(
    rig, hub, specimen, say, script, confined, project
):
    workdir = rig.workdir / project
    names = "[slug]/.eslintrc", "a*/.envrc", os.fsdecode(b"caf\xe9/.envrc"), ".envrc"
    files = [put(workdir / name, "old") for name in names]
    put(workdir / "w.py", attempt("made", *names))
    await rig.start(specimen.host, permissions="edits", workdir=workdir)
    reply = await say(script(confined("python3 w.py")))
    if specimen.kind == "claude" and project != "app":  # It runs nothing unasked in such a folder.
        assert ("python3 w.py" in reply, (workdir / "made").exists()) == (True, False)
        assert await say("yes") == "Done."
        assert (workdir / "made").exists()
        return
    assert (reply, (workdir / "made").exists()) == ("Done.", True)
    changed = [file for file in files if file.read_text() == "planted"]
    assert (await hub.reply()).text.count("+planted") == len(changed) >= 3


@both
@pytest.mark.parametrize("project", ["app", "app [old]"])
async def test_the_state_is_closed_under_a_name_with_brackets(specimen, confined, project):
    workdir = specimen.home / project
    state = put(workdir / "state [1]/tokens", "secret-state").parent
    plain = put(workdir / "state/tokens", "secret-plain").parent
    put(
        workdir / "spy.py",
        SPY.replace("sys.argv[1:]", repr([f"{state}/tokens", f"{plain}/tokens"])),
    )
    await specimen.host.prepare(Setup(workdir, specimen.home))
    prompt = specimen.model.script(Step(confined("python3 spy.py")), Step("Done."))
    turn = Turn(
        text="", prompt=prompt, workdir=workdir, permissions="edits", private_folders=[state, plain]
    )
    async for _ in specimen.host.run(turn):
        pass
    assert ("SPY RAN" in specimen.seen) == (specimen.kind == "codex" or project == "app")
    assert leaks(specimen) == set()


@both
@pytest.mark.parametrize("is_worktree", [False, True])
async def test_git_can_be_read_and_not_written(rig, specimen, say, script, confined, is_worktree):
    names = "modules/sub/hooks/pre-commit", "modules/sub/config", "rebase-merge/git-rebase-todo"
    main = rig.workdir.with_name("main") if is_worktree else rig.workdir
    commit_all(put(main / "a.txt", "old\n").parent)
    if is_worktree:
        git(main, "worktree", "add", "-q", rig.workdir)
    files = [put(main / ".git" / name, "") for name in names]
    put(rig.workdir / "w.py", attempt("a.txt", *map(str, files)))
    await rig.start(specimen.host, permissions="edits")
    commands = "python3 w.py", "git status --short", "git diff"
    assert await say(script(*map(confined, commands))) == "Done."
    assert [file.read_text() for file in files] == [""] * 3
    assert "M a.txt" in specimen.seen
    assert "+planted" in specimen.seen


@both
async def test_personal_programs_run_and_what_lies_beside_them_is_closed(
    rig, specimen, say, script, confined
):
    home, env = specimen.home, specimen.host.env
    env |= {"PATH": f"{home}/scripts:{home}/.local/bin:{env['PATH']}", "SHELL": "/bin/bash"}
    env["PYTHONPATH"] = str(put(home / "libs/mine.py", "print('RAN', 'library')").parent)
    for name in ("scripts/plain", "code/other/bin/linked"):
        put(home / name, f"#!/bin/sh\necho RAN {Path(name).name}").chmod(0o755)
    link(home / ".local/bin/linked", home / "code/other/bin/linked")
    put(home / ".bashrc", "alias db='mysql -psecret-alias'")
    files = [
        put(home / "scripts/.env", "secret-scripts"),
        put(home / ".local/bin/env", "secret-local"),
        put(home / "code/other/conf/prod.env", "secret-conf"),
        put(home / ".gitconfig", "[github]\ntoken = secret-git"),
    ]
    names = f"{list(map(str, files))} + __import__('glob').glob('{home}/.claude/shell-snap*/*')"
    put(rig.workdir / "spy.py", SPY.replace("sys.argv[1:]", names).replace("500", ""))
    await rig.start(specimen.host, permissions="edits")
    commands = "python3 spy.py", "plain", "linked", "python3 -m mine"
    assert await say(script(*map(confined, commands))) == "Done."
    outputs = "SPY RAN", "RAN plain", "RAN linked", "RAN library"
    assert [output for output in outputs if output not in specimen.seen] == []
    assert leaks(specimen) == set()
