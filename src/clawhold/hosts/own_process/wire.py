"""What the bridge and a function's process tell each other: pickled tuples, each after its size.

Both ends run the author's code with the same rights, so each may unpickle what the other sends.

    to the process                                 to the bridge
    (how to import, the pickled function)          ("ready",)
    ("turn", the turn's plain fields)              ("call", number, method, arguments)
    ("result", number, value, error)               ("withdraw", number)
                                                   ("answer", text)
                                                   ("failure", detail, cause, until)
"""

import pickle

HEAD = 8
"""The bytes that give a message's size."""
IMPORTING = "CLAWHOLD_IMPORTING"
"""In the environment while the process imports the author's program."""


def packed(*message: object) -> bytes:
    body = pickle.dumps(message)
    return len(body).to_bytes(HEAD) + body
