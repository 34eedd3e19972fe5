"""The scenarios, in the order of play. Each finds the client idle and leaves it so."""

from clawhold.check.scenarios import (
    groups,
    guests,
    recognition,
    restarts,
    sessions,
    stopping,
    telling,
)

SCENARIOS = (
    stopping.stop_a_turn,
    stopping.stop_with_a_queue,
    stopping.stop_behind_a_download,
    stopping.stop_in_a_burst,
    stopping.stop_against_a_finish,
    sessions.start_anew,
    sessions.start_anew_by_the_other_name,
    sessions.start_anew_behind_a_turn,
    telling.ask_for_help,
    telling.ask_for_the_status,
    recognition.dress_a_command,
    recognition.spell_a_command,
    recognition.add_an_argument,
    recognition.send_other_slash_text,
    recognition.look_for_commands_in_prompts,
    guests.knock,
    guests.command_as_someone_else,
    guests.start_anew_beside_a_guest,
    guests.stop_beside_a_guest,
    groups.send_other_commands,
    groups.start_another_agent_anew,
    groups.start_anew,
    telling.weigh_the_tier,
    # Last, so that a client which does not come back has been judged on everything else.
    restarts.replay_commands,
    restarts.see_what_new_keeps,
    restarts.change_the_language,
)
