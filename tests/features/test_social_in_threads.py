"""Each thread's social calls are its own, whatever another thread does meanwhile."""

import asyncio
from collections import deque

import pytest

from tests.kit.puppet import Puppet
from tests.kit.repository import Checkout


@pytest.fixture
async def host(rig):
    Checkout(rig.workdir).begin()
    puppet = Puppet(is_coding_agent=True, copies_sessions=True, mounts_tools=True)
    return await rig.start(puppet, social=True, permissions="full")


async def see_a_side_turn_end(rig):
    """A thread's next turn begins only once all that follows its last one is done."""
    (await rig.begin("/btw why?")).answer()
    await rig.begin("and then?", quote=await rig.hub.reply())


async def test_a_stop_takes_back_a_message_to_a_friend(rig, hub, host):
    sam = hub.add_friend("Sam").members[0]
    main = await rig.begin("go")
    hub.switches.send_errors.append({"code": "send_rate_limited", "retry_after_ms": 60_000})
    call = asyncio.ensure_future(main.call("message_to", id=sam.id, text="Hi Sam"))
    await hub.until(lambda: not hub.switches.send_errors)
    await see_a_side_turn_end(rig)
    assert "Hi Sam" in str(rig.rows("SELECT letter FROM outbox"))
    await hub.ask("/stop")
    await call
    assert "Hi Sam" not in str(rig.rows("SELECT letter FROM outbox"))


async def test_a_write_with_no_answer_yet_is_not_repeated(rig, hub, host):
    main = await rig.begin("go")
    hub.switches.write_faults["/v1/moments"] = deque([may_answer := asyncio.Event()])
    first = asyncio.ensure_future(main.call("post_moment", text="Hi"))
    await hub.until(lambda: hub.moments)
    await see_a_side_turn_end(rig)
    assert "made this call already" in await main.call("post_moment", text="Hi")
    may_answer.set()
    assert (await first).startswith("Done.")
    assert len(hub.moments) == 1


async def test_a_verdict_goes_to_the_thread_that_made_the_call(rig, hub, host):
    hub.switches.permissions.clear()
    forked = await rig.begin("/fork announce it")
    await hub.reply()
    assert "It is pending" in await forked.call("post_moment", text="Hi")
    forked.answer()
    answer = await hub.reply()
    hub.decide(hub.cards[0])
    await hub.sync()
    assert "verdict on your earlier call" in (await rig.begin("and?", quote=answer)).prompt
    assert "verdict on" not in (await rig.begin("meanwhile")).prompt
