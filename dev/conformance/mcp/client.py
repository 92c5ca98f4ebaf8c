"""Calls a server with the official Python client, and prints what it received as JSON.

Usage: python client.py URL PROGRAM ARG
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters, types


async def respond_to_elicitation(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    """Approves only the refund whose amount is 5."""
    if '"amount":5}' in params.message:
        return types.ElicitResult(action="accept", content={"approve": True})
    return types.ElicitResult(action="decline")


async def run_calls(server: str | StdioServerParameters, mode: str, calls: list[dict[str, Any]]) -> dict[str, object]:
    """Lists the tools and makes the calls."""
    reports: set[str | None] = set()

    async def record_progress(progress: float, total: float | None, message: str | None) -> None:
        reports.add(message)

    async with Client(server, mode=mode, elicitation_callback=respond_to_elicitation) as client:
        tools = (await client.list_tools()).tools
        results = [
            await client.call_tool(c["name"], c.get("arguments"), progress_callback=record_progress) for c in calls
        ]
        return {
            "version": client.protocol_version,
            "tools": [t.model_dump(mode="json", by_alias=True, exclude_unset=True) for t in tools],
            "results": [r.model_dump(mode="json", by_alias=True, exclude_unset=True) for r in results],
            "progress": list(reports),
        }


def main() -> None:
    """Runs the calls on both transports, with the handshake and without it."""
    url, command, *args = sys.argv[1:]
    calls = json.loads((Path(__file__).parent / "testdata" / "calls.json").read_text(encoding="utf-8"))
    sessions = {}
    for name, mode in (("legacy", "legacy"), ("current", "auto")):
        sessions[f"{name} stdio"] = asyncio.run(
            run_calls(StdioServerParameters(command=command, args=args), mode, calls)
        )
        sessions[f"{name} http"] = asyncio.run(run_calls(url, mode, calls))
    json.dump(sessions, sys.stdout)


if __name__ == "__main__":
    main()
