// Calls a server with the official TypeScript clients, and prints what each received as JSON.
// Usage: node client.js URL PROGRAM ARG
import { readFile } from "node:fs/promises";
import { argv, stdout } from "node:process";
import { URL } from "node:url";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HTTPV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

/**
 * @typedef {{name: string, arguments?: Record<string, unknown>}} Call
 * @typedef {(report: {message?: string}) => void} OnProgress
 * @typedef {{
 *   version: string | undefined,
 *   listTools: () => Promise<{tools: {name: string}[]}>,
 *   callTool: (call: Call, onprogress: OnProgress) => Promise<unknown>,
 *   close: () => Promise<void>,
 * }} Session
 */

const [url, command, ...args] = argv.slice(2);
const info = { name: "conformance", version: "1" };
const capabilities = { elicitation: { form: {} } };
const serverProcess = { command, args, stderr: /** @type {const} */ ("ignore") };

/**
 * Approves only the refund whose amount is 5.
 * @param {{params: {message: string}}} request
 */
function respondToElicitation({ params }) {
  return params.message.includes('"amount":5}')
    ? { action: /** @type {const} */ ("accept"), content: { approve: true } }
    : { action: /** @type {const} */ ("decline") };
}

/**
 * @param {boolean} useHTTP
 * @returns {Promise<Session>}
 */
async function openV1Session(useHTTP) {
  const client = new ClientV1(info, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, respondToElicitation);
  /** @type {import("@modelcontextprotocol/sdk/shared/transport.js").Transport} */
  const transport = useHTTP ? new HTTPV1(new URL(url)) : new StdioV1(serverProcess);
  /** @type {string | undefined} */
  let version;
  const setProtocolVersion = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (negotiated) => {
    version = negotiated;
    setProtocolVersion?.(negotiated);
  };
  await client.connect(transport);
  return {
    version,
    listTools: () => client.listTools(),
    callTool: (call, onprogress) => client.callTool(call, undefined, { onprogress }),
    close: () => client.close(),
  };
}

/**
 * @param {boolean} useHTTP
 * @returns {Promise<Session>}
 */
async function openV2Session(useHTTP) {
  const client = new v2.Client(info, { capabilities, versionNegotiation: { mode: "auto" } });
  client.setRequestHandler("elicitation/create", respondToElicitation);
  await client.connect(useHTTP ? new v2.StreamableHTTPClientTransport(new URL(url)) : new StdioV2(serverProcess));
  return {
    version: client.getNegotiatedProtocolVersion(),
    listTools: () => client.listTools(),
    callTool: (call, onprogress) => client.callTool(call, { onprogress }),
    close: () => client.close(),
  };
}

/**
 * @param {Session} session
 * @param {Call[]} calls
 */
async function runCalls(session, calls) {
  const { tools } = await session.listTools();
  /** @type {Set<string | undefined>} */
  const progress = new Set();
  const results = [];
  for (const call of calls) {
    results.push(await session.callTool(call, ({ message }) => progress.add(message)));
  }
  await session.close();
  return { version: session.version, tools, results, progress: [...progress] };
}

/** @type {Call[]} */
const calls = JSON.parse(await readFile(new URL("testdata/calls.json", import.meta.url), "utf8"));
/** @type {Record<string, unknown>} */
const sessions = {};
for (const [name, openSession] of Object.entries({ legacy: openV1Session, current: openV2Session })) {
  sessions[`${name} stdio`] = await runCalls(await openSession(false), calls);
  sessions[`${name} http`] = await runCalls(await openSession(true), calls);
}
stdout.write(JSON.stringify(sessions));
