"""Usage limits, spent credit and a full context, as the real programs report them."""

import contextlib
import time

import pytest

from clawhold import Cause, HostError, SessionOpened, Setup, Turn
from tests.kit.scripted_model import Bash, Refusal, Step
from tests.kit.specimens import on

coding_agents = on("claude", "codex")
MISLEADING = "mcp__billing__refund: line 401 has an api key, a quota and 429 as its rate limit"
NO_CREDIT = "Your credit balance is too low to access the Anthropic API."
TOO_LONG = "prompt is too long: 250000 tokens > 200000 maximum"


def bad_request(message, **fields):
    return Refusal(400, {"type": "invalid_request_error", "message": message, **fields})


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
@pytest.mark.parametrize(("status", "words"), [(429, "names no end"), (401, "login`)")])
async def test_refused_work_goes_on_by_itself(rig, hub, specimen, monkeypatch, status, words):
    monkeypatch.setattr("clawhold.bridge.places.usage_pause._FIRST_WAIT", 1)
    scripts, tries = specimen.model.scripts, []
    next_step, run = scripts.next_step, specimen.host.run

    def refuse_until_third_try(body):
        is_refused = (rig.workdir / "log").exists() and len(tries) < 3
        return Refusal(status) if is_refused else next_step(body)

    scripts.next_step = refuse_until_third_try
    specimen.host.run = lambda turn: tries.append(turn) or run(turn)
    await rig.start(specimen.host, permissions="full")
    hub.say(specimen.model.script(Step(Bash("echo ran >> log")), Step("Done.")))
    hub.say("DO:say second")
    while words not in (text := (await hub.reply(timeout=60)).text):
        assert len(tries) == 1, text
    assert (await hub.reply(timeout=90)).text == "Done."
    assert (await hub.reply(timeout=60)).text == "second"
    assert len(tries) == 4
    assert specimen.seen.count("echo ran >> log") == 1, "the model must see what it has done"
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
        refusal = bad_request(NO_CREDIT)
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


@pytest.fixture
async def failure(specimen, rig):
    """Has the model refuse every request, and returns the error with which the turn ends."""
    host, model = specimen.host, specimen.model
    host.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    if specimen.kind == "codex":
        with (specimen.home / ".codex/config.toml").open("a") as config:
            config.write("request_max_retries = 0\nstream_max_retries = 0\n")

    async def run(**fields):
        turn = Turn(text="hello", prompt="hello", workdir=rig.workdir, **fields)
        async with contextlib.aclosing(host.run(turn)) as events:
            return [event.id async for event in events if isinstance(event, SessionOpened)]

    async def fail(refusal, *, compacts=False):
        await host.prepare(Setup(rig.workdir, specimen.home))
        session = (await run())[0] if compacts else None
        model.scripts.next_step = lambda _: refusal
        with pytest.raises(HostError) as raised:
            await run(session=session, compacts=compacts)
        return raised.value

    yield fail
    await host.close()


@coding_agents
@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (bad_request(MISLEADING), Cause.CRASH),
        (Refusal(401), Cause.LOGGED_OUT),
        (Refusal(402), Cause.NO_CREDIT),
        (Refusal(403, {"message": MISLEADING}), Cause.CRASH),
        (Refusal(429, {"message": MISLEADING}), Cause.USAGE_LIMIT),
        (bad_request(TOO_LONG, code="context_length_exceeded"), Cause.CONTEXT_FULL),
    ],
)
async def test_the_cause_goes_by_the_status_and_not_by_the_words(failure, refusal, cause):
    error = await failure(refusal)
    assert (error.cause, error.until) == (cause, None)


@on("claude")
@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (bad_request(MISLEADING), Cause.CRASH),
        (bad_request(NO_CREDIT), Cause.NO_CREDIT),
        (Refusal(401), Cause.LOGGED_OUT),
        (Refusal(402), Cause.NO_CREDIT),
        (Refusal(429), Cause.USAGE_LIMIT),
    ],
)
async def test_a_failed_compaction_has_its_cause(failure, refusal, cause):
    assert (await failure(refusal, compacts=True)).cause is cause


@on("claude")
async def test_a_compaction_that_meets_a_limit_knows_its_end(failure, specimen):
    subscribe(specimen)
    ends_at = int(time.time()) + 3600
    error = await failure(Refusal(429, headers=limit_headers(100, ends_at)), compacts=True)
    assert (error.cause, error.until) == (Cause.USAGE_LIMIT, ends_at)


@on("opencode")
@pytest.mark.parametrize(
    ("message", "cause"), [(MISLEADING, Cause.CRASH), (NO_CREDIT, Cause.NO_CREDIT)]
)
async def test_opencode_gives_no_status_so_only_a_whole_sentence_counts(failure, message, cause):
    assert (await failure(bad_request(message))).cause is cause
