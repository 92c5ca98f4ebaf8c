// The chat view, built on the client from package agui.

import { Thread, newID, textOf } from "./agui.js";
import { headers } from "./api.js";
import { renderBadge, getElement, renderEmptyState, renderError, setChildren, createElement, syncChildren } from "./dom.js";
import { renderCode, indentJSON, isJSON, parseJSON, escapeInvisible } from "./json.js";
import { selectThread } from "./runs.js";
import { renderFile, renderStateBadge } from "./timeline.js";

/** @import { Call, Decision, Interrupt, Message } from "./agui.js" */

/** @type {Thread} */
let thread;
let isRenderScheduled = false;
const messageInput = getElement("message");

/** @param {string} id */
function openThread(id) {
  thread?.stop();
  sessionStorage.setItem("thread", id);
  thread = new Thread("api/chat", id, scheduleRender, { headers });
  selectThread(id);
  scheduleRender();
}

/** @param {boolean} canLoad whether the server is ready to load the thread */
export function startChat(canLoad) {
  if (!thread) openThread(sessionStorage.getItem("thread") ?? newID());
  if (canLoad && thread.messages.length === 0) thread.load();
}

function scheduleRender() {
  if (!isRenderScheduled) requestAnimationFrame(renderChat);
  isRenderScheduled = true;
}

function renderChat() {
  isRenderScheduled = false;
  const scroll = getElement("chat-scroll");
  const atEnd = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 60;
  const results = new Map(thread.messages.map((m) => [m.toolCallId, m]));
  const waiting = new Set(thread.interrupts.map((i) => i.toolCallId));
  /** @type {Line[]} */
  const lines = thread.messages.flatMap((m) => [
    ...(m.role !== "tool" && textOf(m) ? [{ role: m.role, text: textOf(m) }] : []),
    ...(m.toolCalls ?? [])
      .filter(({ id }) => !waiting.has(id))
      .map(({ id, function: call }) => ({ role: "call", call, result: results.get(id), text: thread.progress.get(id)?.text ?? "" })),
  ]);
  syncChildren(getElement("chat-log"), lines.length > 0 ? lines : [{ role: "none", text: "" }], renderLine);
  /** @type {(Interrupt | string)[]} */
  const prompts = [...thread.interrupts, ...(thread.error ? [thread.error] : [])];
  syncChildren(getElement("chat-ask"), prompts, (prompt) => (typeof prompt === "string" ? renderFailure(prompt) : renderApproval(prompt)));
  setChildren(getElement("send"), thread.running ? "Stop" : "Send");
  if (atEnd) scroll.scrollTop = scroll.scrollHeight;
}

/** @typedef {{role: string, text: string, call?: Call, result?: Message}} Line */

/** @param {Line} line */
function renderLine({ role, text, call, result }) {
  if (role === "none") return renderEmptyState("Chat with your tools", "The model gets every tool of the package. A call that needs approval waits for you.");
  if (role === "reasoning") return createElement("p", "said thinking", text);
  if (!call) return createElement("p", `said ${role}`, text);
  const files = typeof result?.content === "object" ? result.content.flatMap((part) => part.source ?? []) : [];
  const state = result ? renderStateBadge(result.metadata?.outcome ?? "") : renderBadge(text || "pending", "info");
  return createElement(
    "details",
    "called",
    createElement("summary", "", createElement("b", "", call.name), createElement("small", "", escapeInvisible(call.arguments)), state),
    createElement("div", "detail", renderCode(call.arguments), result && renderCode(textOf(result)), ...files.map((f) => renderFile({ media_type: f.mimeType, data: f.value }))),
  );
}

/** @param {string} error */
function renderFailure(error) {
  const retry = () => {
    messageInput.focus();
    thread.retry();
  };
  return createElement("div", "failure", renderError(error), thread.interrupts.length === 0 && createElement("button", { onclick: retry }, "Try again"));
}

/** @param {Interrupt} interrupt */
function renderApproval({ id, metadata: call, responseSchema }) {
  const argumentsView = renderCode(call.arguments);
  const editor = createElement("textarea", { className: "mono", ariaLabel: "Arguments as JSON", value: indentJSON(escapeInvisible(call.arguments)), hidden: true, spellcheck: false });
  const reason = createElement("input", { ariaLabel: "Reason for a denial", placeholder: "Reason, if you deny" });
  /** @param {Decision} decision */
  const decide = (decision) => {
    messageInput.focus();
    thread.decide(id, decision);
  };
  const allow = () => {
    editor.setCustomValidity(isJSON(editor.value) ? "" : "This is not JSON.");
    if (editor.hidden) decide({ approved: true });
    else if (editor.reportValidity()) decide({ approved: true, editedArgs: parseJSON(editor.value) });
  };
  const edit = () => {
    [argumentsView.hidden, editor.hidden] = [true, false];
    editor.focus();
  };
  return createElement(
    "section",
    { className: "question", ariaLabel: `Approval of ${call.name}` },
    createElement("div", "traits", createElement("b", "mono", call.name), renderStateBadge("waiting")),
    argumentsView,
    editor,
    createElement(
      "div",
      "actions",
      reason,
      createElement("button", { onclick: () => decide({ approved: false, reason: reason.value }) }, "Deny"),
      "editedArgs" in responseSchema.properties && createElement("button", { onclick: edit }, "Edit"),
      createElement("button", { className: "primary", onclick: allow }, "Allow"),
    ),
  );
}

function sendMessage() {
  if (thread.running || !messageInput.value.trim()) return;
  thread.send(messageInput.value.trim());
  messageInput.value = "";
  getElement("chat-scroll").scrollTop = getElement("chat-scroll").scrollHeight;
}

getElement("composer").onsubmit = (event) => {
  event.preventDefault();
  if (thread.running) thread.stop();
  else sendMessage();
};
messageInput.onkeydown = (/** @type {KeyboardEvent} */ event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  sendMessage();
};
getElement("new-chat").onclick = () => {
  openThread(newID());
  messageInput.focus();
};
