"""Random turns against outside edits, moves, branch switches and kills."""

import itertools
import random

import pytest

from clawhold.features.undo.history import History
from tests.kit.processes import eventually

NAMES = ("a", "b", "c", "d/e", "x.log", "d/y.log", "out/f", "../outside/g")
"""Some are tracked, some ignored, and one is outside the project."""


class Play:
    """Each write has a line of its own, so any content can be followed wherever it is moved."""

    def __init__(self, project, seed):
        self.project = project
        self.random = random.Random(seed)
        self.counter = itertools.count()

    def lines(self):
        return set(self.project.sh("grep -rhs --exclude-dir=.git . . ../outside; true").split())

    def step(self, who):
        one, other = self.random.sample(NAMES, 2)
        line = f"{who}-{next(self.counter)}"
        steps = [
            f"echo {line} >> {one}",
            f"echo {line} > {line}",
            f"mv {one} {other}",
            f"mv {one} {line}; echo {line} >> {line}",
            f"mv d {line}",
            f"git add -A; git commit -qm m; git checkout -q {self.random.choice(['one', 'two'])}",
        ]
        # The owner only adds, so that all of their lines must be there in the end.
        step = self.random.choice(steps[:2] if who == "owner" else steps)
        return f"mkdir -p d; ({step}) || true"

    async def turn(self):
        project = self.project
        played = await project.rig.begin("work")
        for _ in range(4):
            project.sh(self.step("turn"))
            if self.random.random() < 0.25:
                await project.wait_for_owner(played, self.step("owner"))
        if self.random.random() < 0.3:
            await project.rig.restart()  # The turn gets no last snapshot, as after a kill.
            await project.hub.reply()
            history = History(project.store, [])
            await eventually(lambda: not any(record.is_open for record in history.records(None)))
        else:
            await project.finish(played)
        project.sh(self.step("owner"))

    async def approve(self, command):
        """Returns whether it asked."""
        hub = self.project.hub
        if "`/approve`" not in await hub.ask(command):
            return False
        await hub.ask("/approve")
        await self.project.rig.assert_quiet()
        return True

    def committed(self):
        return set(self.project.sh("git grep -h . $(git rev-list --all) --").split())


@pytest.mark.parametrize("seed", [0, 3, 6, 15])
async def test_no_undo_makes_any_content_unrecoverable(project, seed):
    project.sh(f"""mkdir d out ../outside; printf '*.log\\nout\\n' > .gitignore
        for name in {" ".join(NAMES)}; do echo first-$name > $name; done
        git add .; git commit -qm m; git branch -M one; git checkout -qb two
        echo first-two > a; git commit -qam m""")
    play = Play(project, seed)
    for _ in range(3):
        await play.turn()
        lines, state = play.lines(), project.state()
        if not await play.approve("/undo"):
            assert project.state() == state
            continue
        removed = lines - play.lines()
        assert {line for line in removed if not line.startswith("turn")} <= play.committed()
        assert await play.approve("/redo")
        assert project.state() == state
