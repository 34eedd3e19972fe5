"""A scripted model, so tests can run the real agent CLIs with no account and no network.

Speaks Anthropic Messages, OpenAI Responses and chat completions on 127.0.0.1.

    with ScriptedModel() as model:
        env = claude_env(tmp_home, model.port)          # or codex_env(...)
        subprocess.run(["claude", "-p"], input="DO:say hi", env=env, text=True)
        model.requests[-1]["body"]                      # what the host sent

Directives are looked for in the LAST user message, and the last one found wins. On the
Anthropic API only that message's last text block counts: Claude Code merges a stopped or
failed prompt into the next message, and its directive must not fire again.

    DO:say <word>            answer that word
    DO:sh <rest of line>     call the host's shell tool, then answer "done"
                             ("no-shell-tool" if the host offered none)
    DO:hang                  never answer
    DO:http <status>         fail every attempt with that HTTP status
    DO:tool <name> <json>    call that tool, offered or not, then answer "done"
    anything else            answer "ok"

Real models answer in several steps. `model.script` returns a directive for those:

    hold = Hold()
    directive = model.script(
        Step("A finding.", Bash("touch note")),
        Step("Now the tests.", hold, Bash("make test")),    # await hold.reached(); hold.release()
        Step("The first half ", cut=True),
        Step("and the second."),
    )

Each request takes the next step, also after a message with no directive has joined the turn.
"""

from tests.kit.scripted_model.environments import claude_env, codex_env
from tests.kit.scripted_model.requests import tool_names
from tests.kit.scripted_model.script import Bash, Call, Delegate, Hold, Refusal, Step, Text
from tests.kit.scripted_model.server import ScriptedModel

__all__ = [
    "Bash",
    "Call",
    "Delegate",
    "Hold",
    "Refusal",
    "ScriptedModel",
    "Step",
    "Text",
    "claude_env",
    "codex_env",
    "tool_names",
]
