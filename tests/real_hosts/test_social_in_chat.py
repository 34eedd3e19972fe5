"""The social tools on the real programs: our question, the platform's card, and its verdict."""

from tests.kit.specimens import on


@on("claude", "codex", "opencode")
async def test_a_friend_is_added_to_a_group_after_two_approvals(rig, hub, specimen):
    await rig.start(specimen.host, social=True, progress="off")
    sam, group = hub.add_friend("Sam").members[0], hub.add_group("Club")
    await hub.ask("hello")
    assert await hub.ask(specimen.call("list_friends")) == "done"
    assert sam.id in specimen.seen

    question = await hub.ask(specimen.call("add_to_group", group_id=group.id, user_id=sam.id))
    assert f'Add "Sam" ({sam.id}) to the group "Club"' in question
    assert await hub.ask("/approve") == "done"
    assert "It is pending" in specimen.seen
    assert sam not in group.members

    hub.decide(hub.cards[0])
    await hub.ask("and now?")
    assert "Your owner approved it" in specimen.seen
    assert sam in group.members
