"""The rules, in the order in which they are reported."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """One thing that the platform asks of a client."""

    summary: str
    is_required: bool = True
    """False for what the platform leaves open and clawhold decides. Such a rule never fails."""


RULES = {
    "S1": Rule("/stop ends the running turn and says so"),
    "S2": Rule("/stop claims nothing when no turn runs"),
    "S3": Rule("/new starts a new session and says so"),
    "S4": Rule("/reset is another name for /new"),
    "S5": Rule("/help lists the commands"),
    "S6": Rule("/status tells the truth"),
    "S7": Rule("Replies follow the owner's language"),
    "R1": Rule("Only the owner commands, in the owner chat"),
    "R2": Rule("Spaces, mentions and quotes hide no command"),
    "R3": Rule("A command starts with a slash, in any case"),
    "R4": Rule("Text after the word makes it a message"),
    "R5": Rule("Other slash text goes to the model"),
    "R6": Rule("A command never reaches the model"),
    "R7": Rule("A replayed command does not run twice"),
    "T1": Rule("/stop acts on arrival"),
    "T2": Rule("/stop kills the whole process group"),
    "T3": Rule("Nothing from a stopped turn is sent"),
    "T4": Rule("A stop is neither a failure nor retried"),
    "T5": Rule("A turn that cannot be stopped still answers"),
    "T6": Rule("/stop spares the queue and other chats"),
    "T7": Rule("The next turn is told, or starts fresh"),
    "T8": Rule("A question and /stop in one burst stop it", is_required=False),
    "T9": Rule("A stop and a finish have one winner", is_required=False),
    "N1": Rule("/new and /help wait in the queue"),
    "N2": Rule("After /new: no history, the full prompt"),
    "N3": Rule("/new keeps everything but the session"),
    "N4": Rule("/new resets only its own conversation"),
    "G1": Rule("Other commands are ignored in a group"),
    "G2": Rule("The owner's /new resets the group"),
    "G3": Rule("A /new for another agent is dropped"),
    "G4": Rule("It is confirmed in the owner chat"),
    "G5": Rule("The tick follows the confirmation"),
    "G6": Rule("With groups off, /new is dropped too"),
    "P1": Rule("Tier L1 rests on a working /stop"),
}
