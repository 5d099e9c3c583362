"""Each agent's wire format and tool names: how to read its request, and how to stream a step back."""

import json
import secrets
import shlex
from dataclasses import dataclass

from tests.support.model.script import Call, Read, Run, Use, Write

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100


def text_of(content):
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    return content.get("text", "") if isinstance(content, dict) else content or ""


class Claude:
    name = "claude"

    def tools(self, body):
        return [tool["name"] for tool in body.get("tools", [])]

    def items(self, body):
        yield "system", text_of(body.get("system"))
        for message in body["messages"]:
            blocks = message["content"] if isinstance(message["content"], list) else []
            yield from (("result", text_of(b.get("content"))) for b in blocks if b["type"] == "tool_result")
            if text_of(message["content"]).strip() and not any(block["type"] == "tool_use" for block in blocks):
                yield message["role"].replace("assistant", "answer"), text_of(message["content"])

    def say(self, chunks):
        return self._message({"type": "text", "text": ""}, ({"type": "text_delta", "text": c} for c in chunks))

    def call(self, step, request):
        match step:
            case Read(path):
                name, arguments = "Read", {"file_path": path}
            case Write(path, content):
                name, arguments = "Write", {"file_path": path, "content": content}
            case Run(command):
                name, arguments = "Bash", {"command": command}
            case Call(tool, arguments):
                name = f"mcp__poly__{tool}"
            case Use(name, arguments):
                pass
        block = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}}
        return self._message(block, [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}])

    def _message(self, block, deltas):
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield from ({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": 0}
        reason = "end_turn" if block["type"] == "text" else "tool_use"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}


class Codex:
    name = "codex"

    def tools(self, body):
        tools = body.get("tools", [])
        nested = [f"{tool['name']}__{inner['name']}" for tool in tools for inner in tool.get("tools", [])]
        return [tool["name"] for tool in tools if "name" in tool] + nested

    def items(self, body):
        yield "system", text_of(body.get("instructions"))
        for item in body["input"]:
            if "output" in item:
                yield "result", text_of(item["output"])
            elif item.get("type") == "message":
                yield {"user": "user", "assistant": "answer"}.get(item["role"], "system"), text_of(item["content"])

    def say(self, chunks):
        item, text = {"type": "message", "id": _id("msg"), "role": "assistant", "content": []}, ""
        yield {"type": "response.output_item.added", "item": item}
        for chunk in chunks:
            text += chunk
            yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": chunk}
        yield from self._finish(item | {"content": [{"type": "output_text", "text": text}]})

    def call(self, step, request):
        item = {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), "name": "exec_command"}
        match step:
            case Read(path):
                arguments = {"cmd": shlex.join(["cat", path])}
            case Write(path, content):
                lines = "".join(f"+{line}\n" for line in content.splitlines())
                patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
                arguments = {"cmd": f"apply_patch <<'PATCH'\n{patch}\nPATCH"}
            case Run(command):
                arguments = {"cmd": command}
                if "policy is currently never" not in request.text:  # Otherwise Codex asks nobody.
                    arguments |= {"sandbox_permissions": "require_escalated", "justification": "Run it?"}
            case Call(tool, arguments):
                item |= {"name": tool, "namespace": "mcp__poly"}
            case Use(name, arguments):
                namespace, _, name = name.rpartition("__")
                item |= {"name": name} | ({"namespace": namespace} if namespace else {})
        return self._finish(item | {"arguments": json.dumps(arguments)})

    def _finish(self, item):
        total = INPUT_TOKENS + OUTPUT_TOKENS
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": total}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": _id("resp"), "usage": usage}}


class Gemini:
    name = "gemini"

    def tools(self, body):
        return [tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]

    def items(self, body):
        yield "system", text_of(body.get("systemInstruction", {}).get("parts"))
        for message in body["contents"]:
            parts = message["parts"]
            for response in (part["functionResponse"]["response"] for part in parts if "functionResponse" in part):
                yield "result", "\n".join(map(str, response.values()))
            if text_of(parts).strip() and not any("functionCall" in part for part in parts):
                yield message["role"].replace("model", "answer"), text_of(parts)

    def say(self, chunks):
        yield from ({"candidates": [{"content": {"role": "model", "parts": [{"text": c}]}}]} for c in chunks)
        yield self._last({"text": ""})

    def call(self, step, request):
        match step:
            case Read(path):
                name, arguments = "read_file", {"file_path": path}
            case Write(path, content):
                name, arguments = "write_file", {"file_path": path, "content": content}
            case Run(command):
                name, arguments = "run_shell_command", {"command": command}
            case Call(tool, arguments):
                name = f"mcp_poly_{tool}"
        yield self._last({"functionCall": {"name": name, "args": arguments}})

    def _last(self, part):
        total = INPUT_TOKENS + OUTPUT_TOKENS
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": total}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}


@dataclass(frozen=True)
class ChatCompletions:
    """The format that most agents speak. They differ only in their tools: each is a name, and its arguments' names."""

    name: str
    read: tuple[str, str]
    write: tuple[str, str, str]
    run: str
    mcp_prefix: str

    def tools(self, body):
        return [tool["function"]["name"] for tool in body.get("tools", [])]

    def items(self, body):
        for message in body["messages"]:
            if not message.get("tool_calls"):
                role = {"assistant": "answer", "tool": "result"}.get(message["role"], message["role"])
                yield role, text_of(message["content"])

    def say(self, chunks):
        return self._choices(({"content": chunk} for chunk in chunks), "stop")

    def call(self, step, request):
        match step:
            case Read(path):
                name, arguments = self.read[0], {self.read[1]: path}
            case Write(path, content):
                name, arguments = self.write[0], {self.write[1]: path, self.write[2]: content}
            case Run(command):
                name, arguments = self.run, {"command": command, "description": "Run it"}
            case Call(tool, arguments):
                name = self.mcp_prefix + tool
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
        return self._choices([{"tool_calls": [call]}], "tool_calls")

    def _choices(self, deltas, reason):
        yield from ({"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
        total = INPUT_TOKENS + OUTPUT_TOKENS
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": total}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}


def _id(prefix):
    return f"{prefix}_{secrets.token_hex(8)}"


_CHATS = (
    ChatCompletions("copilot", ("view", "path"), ("create", "path", "file_text"), "bash", "poly-"),
    ChatCompletions("goose", ("analyze", "path"), ("write", "path", "content"), "shell", "poly__"),
    ChatCompletions("kimi", ("Read", "path"), ("Write", "path", "content"), "Bash", "mcp__poly__"),
    ChatCompletions("opencode", ("read", "filePath"), ("write", "filePath", "content"), "bash", "poly_"),
    ChatCompletions(
        "qwen", ("read_file", "file_path"), ("write_file", "file_path", "content"), "run_shell_command", "mcp__poly__"
    ),
)
BY_PATH_ENDING = {
    "/v1/messages": Claude(),
    "/v1/responses": Codex(),
    ":streamGenerateContent": Gemini(),
    **{f"/{chat.name}/v1/chat/completions": chat for chat in _CHATS},
}
