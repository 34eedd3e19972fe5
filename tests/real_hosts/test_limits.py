"""Usage limits, spent credit and a full context, as the real programs report them."""

import time

from tests.kit.scripted_model import Refusal, Step
from tests.kit.specimens import on

coding_agents = on("claude", "codex")


def subscribe(specimen):
    """Claude Code tells of its limits only with a subscription's login."""
    if key := specimen.host.env.pop("ANTHROPIC_API_KEY", None):
        specimen.host.env["CLAUDE_CODE_OAUTH_TOKEN"] = key


def limit_headers(percent, resets_at):
    claude = {"status": "rejected" if percent == 100 else "allowed", "reset": resets_at}
    claude |= {"representative-claim": "five_hour", "5h-reset": resets_at}
    claude |= {"5h-utilization": percent / 100}
    codex = {"used-percent": percent, "window-minutes": 300, "reset-at": resets_at}
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in claude.items()} | {
        f"x-codex-primary-{name}": value for name, value in codex.items()
    }


@coding_agents
async def test_the_cut_request_and_the_queue_go_on_when_the_limit_ends(rig, hub, specimen):
    subscribe(specimen)
    await rig.start(specimen.host, progress="off")
    ends_at = int(time.time()) + 12
    error = {"type": "usage_limit_reached", "resets_at": ends_at}
    hub.say(specimen.model.script(Refusal(429, error, limit_headers(100, ends_at)), Step("Done.")))
    hub.say("DO:say second")
    assert "usage limit, which ends" in (await hub.reply(timeout=60)).text
    assert (await hub.reply(timeout=60)).text == "Done."
    assert (await hub.reply(timeout=60)).text == "second"
    assert all(request["time"] >= ends_at for request in specimen.model.requests[1:])
    assert "go on from where it stopped" in specimen.seen


@coding_agents
async def test_status_shows_how_much_of_the_limit_is_used(rig, hub, specimen):
    subscribe(specimen)
    specimen.model.headers = limit_headers(41, int(time.time()) + 3600)
    await rig.start(specimen.host)
    await hub.ask("hello")
    assert "Usage limit: 41% used, starts over to" in await hub.ask("/status")


@coding_agents
async def test_spent_credit_names_no_end_and_keeps_the_request(rig, hub, specimen):
    refusal = Refusal(200, {"code": "insufficient_quota"}, in_stream=True)
    if specimen.kind == "claude":
        words = "Your credit balance is too low to access the Anthropic API."
        refusal = Refusal(400, {"type": "invalid_request_error", "message": words})
    await rig.start(specimen.host)
    assert "out of credit" in await hub.ask(specimen.model.script(refusal, Step("Done.")))
    assert await hub.ask("DO:say paid") == "Done."
    assert (await hub.reply()).text == "paid"


@on("codex")
async def test_a_full_context_is_left_by_way_of_compact(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("hello")
    full = Refusal(200, {"code": "context_length_exceeded"}, in_stream=True)
    assert "Send /compact" in await hub.ask(specimen.model.script(full))
    assert (await hub.ask("/compact")).startswith("Compacted")
    assert await hub.ask("DO:say back") == "back"
