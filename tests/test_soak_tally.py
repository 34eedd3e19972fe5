"""The soak's tally sees each fault that it is there to count. Message 3 is a follow-up to 2."""

import pytest

from benchmarks.soak_tally import misplaced, tally, tally_named_work
from clawhold import Phrasebook

INTERRUPTED = Phrasebook().say("turn.interrupted_request", request="`2`")


@pytest.mark.parametrize(
    ("replies", "ledger", "joined", "lost", "doubled"),
    [
        (["2 3"], [2, 3], {3}, 0, 0),
        (["2", "3"], [2, 3], set(), 0, 0),
        ([INTERRUPTED], [2, 3], {3}, 0, 0),
        ([INTERRUPTED, "3"], [2, 3], set(), 0, 0),
        (["2", INTERRUPTED, "3"], [2, 3], set(), 0, 0),
        (["2"], [2], set(), 1, 0),
        (["2"], [2, 3], {3}, 1, 0),
        ([INTERRUPTED], [2], set(), 1, 0),
        (["2 3", "3"], [2, 3], {3}, 0, 1),
        ([INTERRUPTED, "3"], [2, 3, 3], {3}, 0, 1),
        (["2 3", INTERRUPTED], [2, 3], {3}, 0, 1),
    ],
)
def test_a_follow_up_is_counted(replies, ledger, joined, lost, doubled):
    faults = tally(5, ["0", "1", *replies, "4"], [0, 1, *ledger, 4], joined)
    assert faults == {"lost": lost, "doubled": doubled}


@pytest.mark.parametrize(
    ("place", "count"),
    [
        ("7:work", 0),
        ("more-11:work-fork-11-ab12", 0),
        ("side-20:work-fork-11-ab12", 1),
        ("fork-11:work", 1),
        ("more-11:work-fork-111-ab12", 1),
    ],
)
def test_a_turn_in_the_wrong_folder_is_counted(place, count):
    assert misplaced([place], "work") == count


def test_work_that_new_names_as_going_on_has_no_outcome_yet():
    going_on = "OK, starting a new conversation. These go on: ⏰ For the schedule `plan-34`."
    outcome = "⏰ For the schedule `plan-34`.\n\nSeen."
    assert tally_named_work(["plan-34"], [going_on]) == {"lost": 1, "doubled": 0}
    assert tally_named_work(["plan-34"], [going_on, outcome]) == {"lost": 0, "doubled": 0}
