"""The scenarios. Each finds the client idle and leaves it so.

A series is played in order, on a copy of the client that has seen nothing else. The first is
played alone, since the others build on its verdicts. Those are played side by side, the
longest first.
"""

from collections.abc import Collection

from clawhold.check.rules import RULES
from clawhold.check.scenarios import (
    aftermath,
    group_resets,
    groups,
    guests,
    killing,
    recognition,
    restarts,
    sessions,
    stopping,
    telling,
)
from clawhold.check.scenarios.scenario import Scenario

SERIES = (
    (stopping.stop_a_turn, sessions.start_anew, telling.ask_for_help, telling.weigh_the_tier),
    (guests.command_as_someone_else, guests.cross_with_a_friend, guests.command_past_the_filters),
    (
        groups.reset_where_it_is_silent,
        guests.cross_with_a_group,
        groups.send_other_commands,
        groups.send_what_resets_nothing,
    ),
    (
        aftermath.outlast_a_stop,
        aftermath.put_commands_before_the_next_turn,
        aftermath.restart_after_a_stop,
    ),
    (
        stopping.stop_when_the_turn_is_over,
        stopping.stop_in_any_form,
        stopping.stop_behind_a_download,
        stopping.stop_after_a_reconnect,
        stopping.stop_in_a_burst,
        stopping.stop_against_a_finish,
    ),
    (
        killing.stop_at_once,
        stopping.stop_before_questions,
        stopping.stop_before_commands,
        stopping.stop_what_has_waited,
        killing.stop_a_host_that_resists,
    ),
    (
        group_resets.reset_a_group,
        group_resets.reset_a_group_in_any_form,
        group_resets.keep_the_order,
        group_resets.replay_and_restart,
    ),
    (restarts.replay_commands, restarts.restart_after_new, restarts.change_the_language),
    (
        recognition.dress_a_command,
        recognition.spell_a_command,
        recognition.look_for_commands_in_prompts,
        restarts.replay_much_later,
        telling.ask_for_the_status,
    ),
    (
        sessions.start_anew_by_the_other_name,
        sessions.start_anew_behind_a_turn,
        restarts.reset_while_it_is_away,
        restarts.see_what_new_keeps,
    ),
    (recognition.add_an_argument, recognition.send_other_slash_text, telling.try_what_help_lists),
)

SCENARIOS = tuple(scenario for series in SERIES for scenario in series)

_GROUNDWORK = {
    "S1": stopping.stop_a_turn,
    "S3": sessions.start_anew,
    "G2": group_resets.reset_a_group,
}


def choose(only: Collection[str]) -> tuple[set[Scenario], set[str]]:
    """The scenarios to play and the rules to report, for ids of rules and names of scenarios."""
    if not only:
        return set(SCENARIOS), set(RULES)
    named = {each for each in SCENARIOS if each.name in only}
    judging = {each for each in SCENARIOS if set(each.rules) & set(only)}
    # Any scenario may ask whether the client can stop.
    needs = {rule for each in judging for rule in ("S1", *each.needs)}
    rules = {rule for each in named for rule in each.rules} | (RULES.keys() & set(only))
    return named | judging | {_GROUNDWORK[rule] for rule in needs}, rules
