"""A step in each API's own form: as one object, and as a stream with the step's holds in it."""

import json
import uuid

from tests.kit.scripted_model.script import Hold, Text


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _messages(step, model):
    stop = (
        "max_tokens" if step.cut else "tool_use" if step.calls_tools or step.botched else "end_turn"
    )
    start = {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {"input_tokens": 10, "output_tokens": 1},
    }
    content, events = [], [_event("message_start", message=start)]
    for block in step.blocks:
        if isinstance(block, Hold):
            events.append(block)
            continue
        if isinstance(block, Text):
            empty = {"type": "text", "text": ""}
            whole = empty | {"text": block.text}
            delta = {"type": "text_delta", "text": block.text}
        else:
            empty = {"type": "tool_use", "id": _id("toolu"), "name": block.name, "input": {}}
            whole = empty | {"input": block.arguments}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block.arguments)}
        events += [
            _event("content_block_start", index=len(content), content_block=empty),
            _event("content_block_delta", index=len(content), delta=delta),
            _event("content_block_stop", index=len(content)),
        ]
        content.append(whole)
    ending = {"stop_reason": stop, "stop_sequence": None}
    events += [
        _event("message_delta", delta=ending, usage={"output_tokens": 1}),
        _event("message_stop"),
    ]
    return start | ending | {"content": content}, events


def _responses(step, model):
    start = {"id": _id("resp"), "object": "response", "model": model}
    output, events = [], [_event("response.created", response=start)]
    for block in step.blocks:
        if isinstance(block, Hold):
            events.append(block)
            continue
        place = {"output_index": len(output)}
        if isinstance(block, Text):
            item = {"type": "message", "id": _id("msg"), "role": "assistant", "status": "completed"}
            if block.phase:
                item["phase"] = block.phase
            delta = {"item_id": item["id"], "content_index": 0, "delta": block.text}
            events += [
                _event("response.output_item.added", **place, item=item | {"content": []}),
                _event("response.output_text.delta", **place, **delta),
            ]
            item["content"] = [{"type": "output_text", "text": block.text, "annotations": []}]
        else:
            item = _responses_call(block)
        events.append(_event("response.output_item.done", **place, item=item))
        output.append(item)
    usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
    done = start | {"status": "completed", "output": output, "usage": usage}
    if step.cut:
        done |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return done, [*events, _event(f"response.{done['status']}", response=done)]


def _responses_call(call):
    namespace, _, name = call.name.rpartition(".")
    item = {"call_id": _id("call"), "name": name, "status": "completed"}
    if namespace:
        item["namespace"] = namespace
    if isinstance(call.arguments, str):
        return item | {"type": "custom_tool_call", "id": _id("ctc"), "input": call.arguments}
    arguments = json.dumps(call.arguments)
    return item | {"type": "function_call", "id": _id("fc"), "arguments": arguments}


def _completions(step, model):
    start = {"id": _id("chatcmpl"), "created": 0, "model": model}
    finish = "length" if step.cut else "tool_calls" if step.calls_tools else "stop"
    usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}

    def chunk(delta, finish_reason=None, **more):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        fields = start | {"object": "chat.completion.chunk", "choices": [choice]} | more
        return f"data: {json.dumps(fields)}\n\n"

    text, calls, events = "", [], [chunk({"role": "assistant"})]
    for block in step.blocks:
        if isinstance(block, Hold):
            events.append(block)
        elif isinstance(block, Text):
            text += block.text
            events.append(chunk({"content": block.text}))
        else:
            function = {"name": block.name, "arguments": json.dumps(block.arguments)}
            call = {"id": _id("call"), "type": "function", "function": function}
            events.append(chunk({"tool_calls": [call | {"index": len(calls)}]}))
            calls.append(call)
    message = {"role": "assistant", "content": text, "tool_calls": calls}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = start | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*events, chunk({}, finish, usage=usage), "data: [DONE]\n\n"]


WIRES = {"messages": _messages, "responses": _responses, "completions": _completions}
"""By the last part of the request's path."""
