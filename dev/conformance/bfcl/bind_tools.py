"""Serves requests with LangChain's bind_tools, as JSON Lines on stdin and stdout."""

import json
import os
import sys
from typing import Any

from langchain_openai import ChatOpenAI
from pydantic import SecretStr


def generate_reply(model: ChatOpenAI, request: dict[str, Any]) -> dict[str, Any]:
    """Invoke model once, and return the reply's text, tool calls and token usage."""
    bound = model.bind_tools(request["tools"], tool_choice=request["choice"] or None)
    reply = bound.invoke(request["messages"])
    calls = [
        {"name": c["name"], "args": json.dumps(c["args"])} for c in reply.tool_calls
    ]
    # LangChain executes no invalid call, so each gets arguments that the scorer rejects.
    calls += [
        {"name": c["name"] or "", "args": "unreadable"}
        for c in reply.invalid_tool_calls
    ]
    usage = reply.usage_metadata
    return {
        "text": reply.text,
        "calls": calls,
        "truncated": reply.response_metadata.get("finish_reason") == "length",
        "usage": {"input": usage["input_tokens"], "output": usage["output_tokens"]}
        if usage
        else {},
    }


def main() -> None:
    """Serve requests from stdin until EOF."""
    url, name, max_tokens = sys.argv[1:]
    model = ChatOpenAI(
        base_url=url,
        api_key=SecretStr(os.environ["SERVER_KEY"]),
        model=name,
        temperature=0,
        max_completion_tokens=int(max_tokens),
        max_retries=0,
    )
    for line in sys.stdin.buffer:
        try:
            reply = generate_reply(model, json.loads(line))
        except Exception as error:  # noqa: BLE001 - an exception fails only this request
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
