"""The tool that answers in `clawhold try`. It has no model, and knows only what its prompt says."""

import json
import re
import sys
import time

_HINT = "Try `work 20`, and while that runs `/status`, another message, or `/stop`."


def answer(prompt: str) -> str:
    before, is_owners, text = prompt.partition("\n## New message from your owner\n")
    lines = [json.loads(line) for line in before.split("\n") if line.startswith('{"')]
    said = [line["text"] for line in lines if "text" in line and line["from"] != "you"]
    text = text.strip() if is_owners else said.pop()

    if work := re.fullmatch(r"(?:@\S+\s+)?work\s+(\d{1,6}(?:\.\d+)?)\s*s?", text, re.IGNORECASE):
        time.sleep(float(work[1]))
        return f"I worked for {work[1]} seconds."
    reply = [f"I am a demo with no model. You said: “{text}”."]
    if not is_owners:
        reply.append("This was a guest turn.")
    for attachment in lines[-1].get("attachments", []) if lines else []:
        fate = attachment.get("problem", "It is in my private folder.")
        reply.append(f"You attached {attachment['name']}. {fate}")
    if said:
        reply.append(f"Before that, I remember: {', '.join(f'“{each}”' for each in said[-5:])}.")
    elif is_owners:
        reply.append(_HINT)
    return " ".join(reply)


if __name__ == "__main__":
    sys.stdout.buffer.write(answer(sys.stdin.buffer.read().decode()).encode())
