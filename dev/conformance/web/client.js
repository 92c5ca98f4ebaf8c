// The official client against the handlers of client_test.go. It verifies the order of
// events itself, and warns of any field that the protocol does not have.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";
import { HttpAgent, buildResumeArray } from "@ag-ui/client";

/** @type {unknown[]} */
const warnings = [];
console.warn = (...words) => warnings.push(words);
afterEach(() => assert.deepEqual(warnings.splice(0), []));

/**
 * @param {string} path
 * @param {string} [user]
 */
const createAgent = (path, user = "ada") => new HttpAgent({ url: process.env.URL + path, threadId: "t", headers: { User: user } });

/**
 * @param {HttpAgent} agent
 * @param {string} content
 */
function addUserMessage(agent, content) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return agent;
}

/** @param {HttpAgent} agent */
const formatTranscript = (agent) =>
  agent.messages.map((m) => {
    const calls = m.role === "assistant" ? (m.toolCalls ?? []).map((call) => ` ${call.function.name}${call.function.arguments}`) : [];
    return `${m.role}:${Array.isArray(m.content) ? m.content.at(-1)?.type : (m.content ?? "")}${calls.join("")}`;
  });

test("a run with an approval, across a reload", async () => {
  const first = addUserMessage(createAgent("/approve"), "Refund me.");
  await first.runAgent();
  const paused = ["user:Refund me.", "reasoning:A refund.", 'assistant:One moment. refund{"cents":5}'];
  assert.deepEqual(formatTranscript(first), paused);
  assert.deepEqual(first.pendingInterrupts.map((i) => [i.reason, i.toolCallId]), [["tool_call", "call_1"]]);

  const otherUser = createAgent("/approve", "eve");
  await otherUser.runAgent();
  assert.deepEqual([otherUser.messages, otherUser.pendingInterrupts], [[], []]);

  const agent = createAgent("/approve");
  await agent.runAgent();
  assert.deepEqual([formatTranscript(agent), agent.pendingInterrupts], [paused, first.pendingInterrupts]);

  const resume = buildResumeArray(agent.pendingInterrupts, { call_1: { status: "resolved", payload: { approved: true } } });
  /** @type {unknown[]} */
  const seen = [];
  await agent.runAgent({ resume }, {
    onCustomEvent: ({ event }) => void seen.push(event.value),
    onRunFinishedEvent: ({ event }) => void seen.push(event.usage),
  });
  assert.deepEqual(seen, [{ toolCallId: "call_1", text: "paying", done: 1, total: 2 }, [{ inputTokens: 3, outputTokens: 4, totalTokens: 7 }]]);
  const done = [...paused, "tool:paid", "assistant:Refunded."];
  assert.deepEqual([formatTranscript(agent), agent.pendingInterrupts], [done, []]);

  await first.runAgent({ resume }); // the old tab approves too
  assert.deepEqual(formatTranscript(first), done);
  await addUserMessage(agent, "Thanks.").runAgent();
  assert.deepEqual(formatTranscript(agent), [...done, "user:Thanks.", "assistant:Welcome."]);
});

test("a denial, an edit and an image", async () => {
  const agent = addUserMessage(createAgent("/several"), "Go.");
  await agent.runAgent();
  await agent.runAgent({
    resume: buildResumeArray(agent.pendingInterrupts, {
      call_1: { status: "resolved", payload: { approved: false, reason: "Not this one." } },
      call_2: { status: "resolved", payload: { approved: true, editedArgs: { cents: 30 } } },
    }),
  });
  assert.match(formatTranscript(agent).slice(2).join("|"), /^tool:.*Not this one\.\|tool:.*"cents":30.*paid\|tool:image\|assistant:Done\.$/s);
});

test("a new message instead of a decision", async () => {
  const agent = addUserMessage(createAgent("/ignore"), "Go.");
  await agent.runAgent();
  await addUserMessage(agent, "Never mind.").runAgent({ resume: [{ interruptId: "call_1", status: "cancelled" }] });
  assert.match(formatTranscript(agent).slice(2).join("|"), /^tool:This call was not run.*\|user:Never mind\.\|assistant:As you wish\.$/);
});

test("a retry shows nothing twice", async () => {
  const agent = addUserMessage(createAgent("/retry"), "Go.");
  await agent.runAgent();
  assert.deepEqual(formatTranscript(agent), ["user:Go.", "reasoning:Second thought.", "assistant:Whole."]);
});

test("a failed run is finished by running again", async () => {
  const agent = addUserMessage(createAgent("/fail"), "Go.");
  let error = "";
  await agent.runAgent({}, { onRunErrorEvent: ({ event }) => void (error = event.message) });
  assert.equal(error, "The run failed. Try again.");
  await agent.runAgent();
  assert.deepEqual(formatTranscript(agent), ["user:Go.", "reasoning:Kept thought.", "assistant:Whole."]);
});

test("an abort releases the thread", async () => {
  const agent = addUserMessage(createAgent("/stop"), "Go.");
  await agent.runAgent({}, { onToolCallEndEvent: () => agent.abortRun() });
  await addUserMessage(agent, "Again.").runAgent({ abortController: new AbortController() });
  assert.match(formatTranscript(agent).join("|"), /^user:Go\.\|assistant: wait{}\|tool:This call was not run.*\|user:Again\.\|assistant:Next\.$/);
});

test("a final tool gives the result", async () => {
  assert.deepEqual((await addUserMessage(createAgent("/final"), "Go.").runAgent()).result, { N: 7 });
});
