"""A working day on the pinned hosts and default settings: two fixes, a review, a commit, a push.

The owner gives the widest lasting answer that a question offers, and never `/approve all`.
"""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.figures import Figure
from clawhold import Hub
from tests.kit.files import commit_all, git, put
from tests.kit.processes import eventually
from tests.kit.scripted_model import Bash, Call, ScriptedModel, Step
from tests.kit.shell import Shell
from tests.kit.specimens import PINNED, make_specimen

RELEASE = "42ca9bb"
ANSWERS = ("/approve auto", "/approve edits", "/approve rule", "/approve always", "/approve")
SHOP = "SESSION = 30\nVAT = 0.12\n"
TESTS = """import unittest, shop

class Shop(unittest.TestCase):
    def test_session(self):
        self.assertEqual(shop.SESSION, 1800)

    def test_vat(self):
        self.assertEqual(shop.VAT, 0.21)
"""
FIXES = (
    (
        "Customers are logged out at once. Fix it.",
        ("SESSION = 30", "SESSION = 30 * 60", "session"),
        "A login lasted 30 seconds, not 30 minutes. I changed that, and its test passes.",
    ),
    (
        "The VAT is wrong too.",
        ("VAT = 0.12", "VAT = 0.21", "vat"),
        "Two digits were swapped: the rate is now 21%, and the test for it passes.",
    ),
)
PUBLISH = (
    ("git add -A && git commit -m 'Fix the session and the VAT'", "Commit both fixes"),
    ("git push origin HEAD", "Push the branch"),
)


class Day:
    """One owner, one host and one version of clawhold."""

    def __init__(self, shell, specimen, *, has_auto):
        self.shell, self.hub, self.specimen, self.has_auto = shell, shell.hub, specimen, has_auto
        self.questions = self.messages = 0
        self.received = []

    async def play(self):
        work, specimen = self.shell.cwd, self.specimen
        remote = self._set_up_project()
        self.shell.env |= specimen.host.env
        await self.shell.pair()
        await self.shell.run("--host", specimen.kind, "--", PINNED / specimen.kind)
        await self.hub.reply()
        for number, (request, (old, new, test), report) in enumerate(FIXES):
            # `/approve auto` cuts the first edit short, and a model then makes it again.
            edits = [self._edit(old, new)] * (2 if self.has_auto and not number else 1)
            # Python would take cached code for a file that changed within its second.
            check = Bash(f"python3 -B -m unittest -k {test} && touch {test}.passed")
            await self._job(request, [self._read(), *edits, check], report)
            assert (work / f"{test}.passed").exists()
        await eventually(lambda: not (work / ".codex").exists())  # Its sandbox tidies up last.
        text = await self._say("/diff")
        while "+VAT = 0.21" not in text:  # A count of changes that was slow comes by itself.
            text = await self._hear()
        publish = [self._publish(*step) for step in PUBLISH]
        await self._job("Commit and push.", publish, "Both fixes are committed and pushed.")
        assert git(remote, "show", "HEAD:shop.py") == "SESSION = 30 * 60\nVAT = 0.21\n"

    @property
    def repeated(self):
        """The percentage of the characters received that are in a line which had come before."""
        lines = [line for text in self.received for line in text.splitlines()]
        return 100 - 100 * sum(map(len, set(lines))) / sum(map(len, lines))

    def _set_up_project(self):
        work, remote = self.shell.cwd, self.shell.cwd.with_name("remote.git")
        for name, text in {
            "shop.py": SHOP,
            "test_shop.py": TESTS,
            ".gitignore": "*.passed\n",
        }.items():
            put(work / name, text)
        commit_all(work)
        git(work, "clone", "-q", "--bare", ".", remote)
        git(work, "remote", "add", "origin", remote)
        put(self.specimen.home / ".gitconfig", "[user]\nname = A\nemail = a@example.org")
        return remote

    def _read(self):
        if self.specimen.kind == "claude":
            return Call("Read", {"file_path": str(self.shell.cwd / "shop.py")})
        return Call("exec_command", {"cmd": "cat shop.py"})

    def _edit(self, old, new):
        if self.specimen.kind == "claude":
            file = str(self.shell.cwd / "shop.py")
            return Call("Edit", {"file_path": file, "old_string": old, "new_string": new})
        patch = f"*** Begin Patch\n*** Update File: shop.py\n@@\n-{old}\n+{new}\n*** End Patch"
        return Call("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"})

    def _publish(self, command, why):
        if self.has_auto or self.specimen.kind == "codex":
            return self.specimen.outside(command, why)
        return Call("Bash", {"command": command, "description": why})  # It has no sandbox.

    async def _job(self, request, calls, report):
        directive = self.specimen.model.script(*map(Step, calls), Step(report))
        text = await self._say(f"{request} {directive}")
        while report not in text:
            if answer := next((each for each in ANSWERS if f"`{each}`" in text), None):
                self.questions += 1
                text = await self._say(answer)
            else:
                text = await self._hear()

    async def _say(self, text):
        self.messages += 1
        await self.hub.sync()
        self.hub.say(text)
        return await self._hear()

    async def _hear(self):
        self.received.append((await self.hub.reply(timeout=60)).text)
        return self.received[-1]


async def play(kind, source=None):
    """`source` holds the code of a release, in place of today's."""
    scratch = tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True)
    with scratch as home, ScriptedModel() as model:
        async with Hub() as hub:
            shell = Shell(hub, Path(home))
            shell.env |= {"PYTHONPATH": str(source)} if source else {}
            day = Day(shell, make_specimen(kind, Path(home), model), has_auto=not source)
            try:
                await day.play()
            finally:
                await shell.close()
            return day


async def measure(hub, folder):
    git(Path(__file__).parents[1], "archive", "-o", folder / "release.tar", RELEASE, "src")
    subprocess.run(["tar", "-xf", "release.tar"], cwd=folder, check=True)
    for kind in ("claude", "codex"):
        now, then = await play(kind), await play(kind, folder / "src")
        for what, name, unit, limit in (
            ("questions", "questions", "", 3),
            ("the owner's messages", "messages", "", None),
            ("repeated text", "repeated", "%", 10),
        ):
            value = getattr(now, name)
            measured = f"{value:.3g}{unit} ({RELEASE}: {getattr(then, name):.3g}{unit})"
            goal = (f"≤ {limit}{unit}", value <= limit) if limit else ()
            yield Figure(f"{now.specimen.host.name}, a day: {what}", measured, *goal)
