"""For a client with its own socket and loop: clawhold only decides, and does no I/O.

Here stdin stands in for the socket, a frame a line, and what would be sent is printed.

    python examples/own_socket.py USER_ID OWNER_ID OWNER_CHAT < frames.jsonl
"""

import sys

from clawhold import Command, Me, Message, Phrasebook, Verdict, filter_frame, read_frame, recognise

me = Me(*sys.argv[1:])
phrases = Phrasebook("en")
handled: set[str] = set()  # A real client keeps this on disk: a reconnect replays messages.

for line in sys.stdin:
    frame = read_frame(line)
    message = frame and filter_frame(frame, me, groups=True)
    if not isinstance(message, Message) or message.id in handled:
        continue
    handled.add(message.id)
    match recognise(message, me):
        case Command.STOP:  # This client answers at once, so it never has a turn to end.
            print(message.chat_id, phrases.nothing_running())
        case Command.NEW:  # A group's is confirmed in the owner chat too.
            group = message.chat_id if message.in_group else None
            print(me.owner_chat, phrases.new_conversation(group))
        case Command.HELP:
            print(message.chat_id, phrases.help())
        case Command.STATUS:
            status = phrases.status(running_for=None, waiting=0, resumes=False, tier="L0")
            print(message.chat_id, status)
        case Verdict.ORDINARY:
            print(message.chat_id, message.text.upper())
