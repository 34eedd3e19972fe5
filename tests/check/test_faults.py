"""The check can fail: a client with one fault planted is caught at the rule that it breaks."""

import asyncio
from collections.abc import Callable

import pytest

from clawhold.check.report import Report
from clawhold.check.rules import RULES
from clawhold.check.runner import run_check
from clawhold.check.stage import Options

Argv = Callable[..., list[str]]

AT_ONCE = 9

# Each switch, the scenarios that catch it, and a piece of the finding that shows the right reason.
FAULTS = {
    "S1-lies": ("stop_a_turn", '"Stopped.", and the host still running'),
    "S1-hedges": ("stop_a_turn", 'already did.", and the host still running'),
    "S1-finds-nothing": ("stop_a_turn", '"Nothing is running.", and the host'),
    "S1-replies-first": ("stop_at_once", "s before the host ended"),
    "S1-misses-a-starting-host": ("stop_in_a_burst", '"Stopped." and its answer'),
    "S1-lets-the-request-run responses": ("stop_a_turn", '"Stopped.", and the host still running'),
    "S2-claims": ("stop_a_turn", 'Saw "Stopped."'),
    "S2-resets": ("stop_a_turn", "Saw a new session"),
    "S2-remembers-a-crash": ("stop_a_turn stop_when_the_turn_is_over", "a turn that failed"),
    "S3-keeps-session": ("start_anew", "the old session resumed"),
    "S3-overclaims": ("start_anew", '"Starting from scratch."'),
    "S3-drops-missed-commands": ("reset_while_it_is_away", "the command ignored"),
    "S4-no-reset": ("start_anew_by_the_other_name", "Saw a turn"),
    "S5-empty": ("ask_for_help", '"Ask me anything."'),
    "S5-hides-status": ("ask_for_help", "a list that has /status"),
    "S5-lists-too-much": ("try_what_help_lists", '"/model", which /help lists'),
    "S6-never-busy": ("ask_for_the_status", "during a turn, and when idle"),
    "S6-always-resumes": ("ask_for_the_status", 'before and after "/new"'),
    "S6-swapped": ("ask_for_the_status", 'Saw "Idle. It starts anew.'),
    "S6-no-tier": ("ask_for_the_status", "Expected the tier"),
    "S7-only-help": ("change_the_language", 'Saw "Nothing is running."'),
    "R1-by-name": ("command_as_someone_else", "none obeyed"),
    "R1-friends-stop": ("command_as_someone_else", "none obeyed"),
    "R1-by-chat": ("command_past_the_filters", "from the agent's own id"),
    "R1-obeys-thinking": ("command_past_the_filters", '"thinking"'),
    "R2-quote-is-an-argument": ("dress_a_command", '"/stop" quoting'),
    "R2-keeps-mentions": ("dress_a_command", '"@Claw /stop"'),
    "R3-minds-case": ("spell_a_command", '"/STOP"'),
    "R4-takes-arguments": ("add_an_argument", '"/stop please check the logs"'),
    "R4-reset-the-password": ("add_an_argument", '"/reset please check the logs"'),
    "R4-drops-a-last-mention": ("add_an_argument", "a mention of Ann"),
    "R4-first-fragment": ("add_an_argument", '"/stop" + " /stop"'),
    "R5-unknown": ("send_other_slash_text", '"Unknown command." and no turn'),
    "R5-unknown-and-runs": ("send_other_slash_text", '"Unknown command." and a turn'),
    "R6-transcribes": ("look_for_commands_in_prompts", "Saw the command in it"),
    "R7-reruns": ("replay_commands", "same message ids. Expected"),
    "R7-forgets": ("replay_commands", "after a restart"),
    "R7-by-trace": ("replay_commands", "same message ids"),
    "R7-short-memory": ("replay_much_later", "60 messages later"),
    "T1-not-with-a-quote": ("stop_in_any_form", '"/stop" quoting "Shall I go on?" during a turn'),
    "T1-forgets-at-a-reconnect": ("stop_after_a_reconnect", "before a reconnect"),
    "T1-queues": ("stop_a_turn", "Saw neither"),
    "T1-exact-only": ("stop_in_any_form", '"/STOP" during a turn'),
    "T1-dawdles": ("stop_at_once", "Saw nothing for"),
    "T1-downloads": ("stop_behind_a_download", "while downloads and REST look-ups hang"),
    "T2-parent-only": ("stop_a_turn", "Saw it still running"),
    "T2-never-kills": ("stop_a_host_that_resists", "Saw the host still running"),
    "T2-kills-only-a-living-host": ("stop_a_host_that_resists", "Saw its child still running"),
    "T3-leaks": ("stop_a_turn", 'Saw "Draft'),
    "T3-leaks-later": ("outlast_a_stop", 'Saw "Draft'),
    "T3-trusts-the-exit-code": ("stop_a_host_that_resists", "Last words"),
    "T3-leaks-in-a-stream": ("stop_a_turn", "in a stream"),
    "T4-mutters-later": ("stop_a_host_that_resists", "Vuoro keskeytyi"),
    "T4-reports-the-signal": ("stop_a_turn", '"ended by a signal"'),
    "T4-reports": ("stop_a_turn", '"That went wrong."'),
    "T4-reports-later": ("outlast_a_stop", '"That went wrong."'),
    "T4-retries": ("stop_a_turn", "the request run again"),
    "T5-swallows": ("stop_a_turn", "Saw no answer"),
    "T6-clears-queue": ("stop_before_questions", "Saw 0 answered"),
    "T6-drops-commands": ("stop_before_commands", '"/new" obeyed after the stop'),
    "T6-kills-the-next": ("outlast_a_stop", "that turn ended too"),
    "T6-stops-everyone": ("stop_a_turn cross_with_a_friend", "Saw the turn stopped"),
    "T7-silent": ("stop_a_turn", "a prompt like any other"),
    "T7-command-drops-the-note": ("put_commands_before_the_next_turn", "like any other"),
    "T7-notes-for-ever": ("put_commands_before_the_next_turn", "in the third too"),
    "T7-notes-any-chat": ("stop_a_turn cross_with_a_group", "a turn in a group"),
    "N1-jumps": ("start_anew_behind_a_turn", "before them"),
    "N1-help-jumps": ("start_anew_behind_a_turn", '"/help" and another question'),
    "N2-keeps-transcript": ("start_anew", "an earlier message in its prompt"),
    "N2-bare-prompt": ("start_anew", "behavior text"),
    "N2-only-in-memory": ("restart_after_new", "a restart and a question"),
    "N3-wipes-handled": ("see_what_new_keeps", "Saw a turn"),
    "N3-wipes-notes": ("see_what_new_keeps", '"clawchat/agent.md" gone'),
    "N3-empties-notes": ("see_what_new_keeps", '"clawchat/agent.md" gone'),
    "N3-greets-again": ("see_what_new_keeps", 'Saw "Hello!"'),
    "N4-resets-everyone": ("cross_with_a_friend", "Saw a new session"),
    "N4-group-resets-owner": ("reset_a_group", "then a question in the owner chat"),
    "G1-obeys": ("send_other_commands", '"Stopped."'),
    "G1-any-member": ("send_other_commands", "from another member"),
    "G1-obeys-and-sulks": ("send_other_commands", '"Stopped."'),
    "G2-not-for-all": ("reset_a_group_in_any_form", "a mention of all"),
    "G3-only-fragments": ("send_what_resets_nothing", "another agent in context.mentions"),
    "G2-ignores": ("reset_a_group", "Saw the old session"),
    "G3-obeys": ("send_what_resets_nothing", "Starting a new conversation"),
    "G4-in-the-group": ("reset_a_group", "Saw no reply to the owner"),
    "G5-ticks-early": ("reset_a_group", "an error for its confirmation"),
    "G5-ticks-muted": ("reset_a_group", "in a muted group"),
    "G6-obeys": ("reset_where_it_is_silent", "Starting a new conversation"),
    "P1 unstoppable": ("stop_a_turn weigh_the_tier", "Tier L1."),
}

# What the platform leaves to the client is reported, and fails nothing.
LAPSES = {
    "S7-english": ("change_the_language", "did not follow the owner's locale"),
    "T8-starts-late": ("stop_in_a_burst", '"Nothing is running." and its answer'),
    "T9-both-win": ("stop_against_a_finish", '"Stopped." and its answer'),
}


async def check_side_by_side(
    sample_client: Argv, planted: dict[str, tuple[str, str]]
) -> dict[str, Report]:
    """These checks mostly wait, so they share a test."""

    async def check(switch: str) -> Report:
        switches = switch.removeprefix("P1 ").split()
        stand_in = "api" if "responses" in switches else None
        options = Options(4, stand_in, only=planted[switch][0].split())
        return await run_check(sample_client(*switches), options)

    return dict(zip(planted, await asyncio.gather(*map(check, planted)), strict=True))


def test_every_required_rule_has_its_planted_fault() -> None:
    assert {switch[:2] for switch in FAULTS} == {rule for rule in RULES if RULES[rule].is_required}


@pytest.mark.parametrize("batch", range(0, len(FAULTS), AT_ONCE))
async def test_a_fault_fails_its_rule(sample_client: Argv, batch: int) -> None:
    planted = dict(list(FAULTS.items())[batch : batch + AT_ONCE])
    reports = await check_side_by_side(sample_client, planted)
    missed = {
        fault: report.detail(fault[:2])
        for fault, report in reports.items()
        if fault[:2] not in report.having("fail")
        or planted[fault][1] not in report.detail(fault[:2])
    }
    assert missed == {}
    for fault, report in reports.items():
        assert report.findings[fault[:2]].events
        assert any(trap.startswith(fault[:2]) for trap in report.traps)


async def test_a_lapse_in_what_the_platform_leaves_open_is_a_skip(sample_client: Argv) -> None:
    for lapse, report in (await check_side_by_side(sample_client, LAPSES)).items():
        assert lapse[:2] in report.having("skip")
        assert LAPSES[lapse][1] in report.detail(lapse[:2])
        assert report.traps == []


async def test_what_builds_on_a_broken_rule_is_not_judged(sample_client: Argv) -> None:
    # Nothing in its words gives this client away: only that it was declared able to stop.
    argv = sample_client("unstoppable-in-finnish", "S3-keeps-session")
    report = await run_check(argv, Options(3, can_stop=True, only=["T9", "N3", "G4"]))
    assert report.having("fail") == ["S1", "S3"]
    blocked = {each["id"]: each.get("blocked_by") for each in report.as_json()["rules"]}
    assert blocked == {"S1": None, "S3": None, "T9": "S1", "N3": "S3", "G4": "S3"}
