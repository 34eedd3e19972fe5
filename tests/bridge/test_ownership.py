"""No host can hold up the bridge, and nothing outlives it."""

import asyncio

import pytest

from clawhold import Action
from tests.kit.puppet import Puppet


@pytest.mark.parametrize("fault", ["raises", "hangs"])
async def test_a_host_that_cannot_forget_holds_up_nothing_and_is_owned_up_to(rig, hub, fault):
    class Faulty(Puppet):
        async def forget(self, conversation):
            if fault == "raises":
                raise RuntimeError
            await asyncio.Future()

    rig.tune(winding_up=0.05)
    await rig.start(Faulty())
    await rig.exchange("one")
    assert "may still remember" in await hub.ask("/new")
    assert (await rig.exchange("two")).turn.session is None


async def test_no_task_outlives_the_run(rig, hub):
    def ours():
        codes = (task.get_coro().cr_code.co_filename for task in asyncio.all_tasks())
        return [code for code in codes if "/clawhold/" in code and "/hub/" not in code]

    await rig.start(Puppet(steers=True, mounts_tools=True), groups=True, follow_ups="steer")
    played = await rig.begin("work")
    hub.say("chatter", chat=hub.add_group("Club"))
    hub.say("a follow-up")
    await played.turn.follow_ups.get()
    assert ours()
    await rig.stop()
    assert ours() == []


async def test_a_turn_from_the_desk_runs_while_the_hub_has_never_been_reached(rig, hub):
    hub.switches.auth_outage = True
    rig.launch()
    async with asyncio.timeout(20):
        while not (await rig.agent.status())["running"]:
            await asyncio.sleep(0)
    await rig.agent.ask("work")
    assert (await rig.host.next()).text == "work"
    assert not (await rig.agent.status())["connected"]


async def test_a_withdrawn_question_is_closed_and_a_late_yes_is_only_text(rig, hub, puppet):
    played = await rig.begin("work")
    asking = asyncio.create_task(played.turn.owner.approve(Action("run", "make")))
    await hub.reply()
    asking.cancel()
    assert "withdrawn" in (await hub.reply()).text
    hub.say("yes")
    played.answer()
    assert (await hub.reply()).text == "done"
    assert (await puppet.next()).text == "yes"


async def test_the_reply_to_a_request_from_the_desk_shows_that_request(rig, hub, puppet):
    await rig.agent.ask("Are the *tests* green?")
    (await puppet.next()).answer("All green.")
    assert (await hub.reply()).text == (
        "Asked at the computer:\n> Are the \\*tests\\* green?\n\nAll green."
    )
