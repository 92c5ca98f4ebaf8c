// The list of tools, and the selected tool's findings, definitions and form.

import { postJSON, fetchJSON } from "./api.js";
import { enableArrowKeys, renderBadge, getElement, formatDuration, renderEmptyState, renderListEntry, renderError, setChildren, focusWithin, createElement, syncChildren } from "./dom.js";
import { createForm } from "./form.js";
import { renderCode, indentJSON, parseJSON } from "./json.js";
import { renderOutcome, renderStateBadge } from "./timeline.js";

/** @import { Finding, Span, State, Tool } from "./api.js" */

const formats = { openai: "OpenAI", "openai-chat": "OpenAI Chat", anthropic: "Anthropic", gemini: "Gemini", mcp: "MCP" };

/** @type {State | undefined} */
let state;
let selectedName = "";
let format = "openai";
let definitionQuery = "";

/** Each tool's form, which keeps its values until the schema changes. @type {Map<string, {schema: string, node: HTMLElement}>} */
const forms = new Map();

/** @param {State} next */
export function showTools(next) {
  state = next;
  renderTools();
}

/** @param {string} name of a tool, or "" to keep the selection */
export function selectTool(name) {
  selectedName = name || selectedName;
  renderTools();
}

/** @param {string | undefined} name of a tool, or undefined for the whole package */
const getFindings = (name) => (state?.findings ?? []).filter((finding) => finding.tool === name);

/** @param {Finding[]} findings */
const getSeverityTone = (findings) => (findings.some((finding) => finding.severity === "error") ? "bad" : "warn");

function renderTools() {
  const filterText = getElement("filter").value.trim().toLowerCase();
  const tools = (state?.tools ?? []).filter((t) => `${t.name} ${t.description}`.toLowerCase().includes(filterText));
  const tool = tools.find((t) => t.name === selectedName) ?? tools[0];
  const entries = tools.map((t) => ({ t, current: t === tool, findings: getFindings(t.name) }));
  syncChildren(getElement("tool-list"), entries, ({ t, current, findings }) => {
    const mark = findings.length > 0 && renderBadge(String(findings.length), getSeverityTone(findings));
    if (mark) mark.title = "Lint findings";
    return renderListEntry(`#tools/${encodeURIComponent(t.name)}`, current, t.name, t.description, mark);
  });
  getElement("tool-panels").hidden = !tool;
  if (!tool) return setChildren(getElement("tool-about"), renderNoTools(filterText));
  syncChildren(getElement("tool-about"), [{ tool, findings: [...getFindings(tool.name), ...getFindings(undefined)] }], renderToolHeader);
  if (forms.get(tool.name)?.schema !== tool.schema) forms.set(tool.name, { schema: tool.schema, node: createCallPanel(tool) });
  const panel = forms.get(tool.name)?.node;
  if (!panel?.isConnected) setChildren(getElement("tool-try"), panel);
  loadDefinition(tool.name);
}

/** @param {string} filterText */
function renderNoTools(filterText) {
  if (filterText) return renderEmptyState("No tool matches", "The filter reads names and descriptions.");
  if (state?.building) return renderEmptyState("Building…", "The first build may take a while.");
  return renderEmptyState("No tools", "They appear here once the package builds.");
}

/** @param {{tool: Tool, findings: Finding[]}} selection */
function renderToolHeader({ tool, findings }) {
  const traits = [
    tool.readOnly ? renderBadge("read-only", "good") : renderBadge("side effects", "warn"),
    tool.approve && renderBadge("needs approval", "warn"),
    tool.idempotent && renderBadge("idempotent"),
    tool.timeout && renderBadge(`timeout ${tool.timeout}`),
  ];
  const items = findings.map((f) =>
    createElement("li", "", renderBadge(f.severity, getSeverityTone([f])), createElement("span", "", f.message), createElement("code", "muted", [f.rule, f.place].filter(Boolean).join(" · "))),
  );
  return createElement(
    "div",
    "",
    createElement("div", "heading", createElement("div", "traits", createElement("h1", "mono", tool.name), ...traits), createElement("code", "muted", tool.position)),
    createElement("p", "description", tool.description),
    tool.unrunnable && renderError(tool.unrunnable),
    items.length > 0 && createElement("ul", { className: "findings", ariaLabel: "Lint findings" }, ...items),
  );
}

/** @param {string} tool */
async function loadDefinition(tool) {
  const query = String(new URLSearchParams({ tool, format, build: String(state?.build) }));
  if (query === definitionQuery) return;
  definitionQuery = query;
  const view = await fetchJSON(`definition?${query}`).then(renderCode, renderError);
  if (query === definitionQuery) setChildren(getElement("definition"), view);
}

/** @param {Tool} tool */
function createCallPanel({ name, schema }) {
  const fields = createForm(parseJSON(schema));
  const raw = createElement("textarea", { className: "mono", ariaLabel: "Arguments as JSON", rows: 6, spellcheck: false, hidden: true });
  const asJSON = createElement("button", { type: "button", className: "small", ariaPressed: "false" }, "Edit as JSON");
  asJSON.onclick = () => {
    raw.value = indentJSON(fields.read() ?? "");
    [raw.hidden, fields.node.hidden] = [!raw.hidden, raw.hidden];
    asJSON.ariaPressed = String(!raw.hidden);
    focusWithin(raw.hidden ? fields.node : raw);
  };
  const submit = createElement("button", "primary", "Call");
  const stop = createElement("button", { type: "button", hidden: true }, "Stop");
  const result = createElement("div", { className: "result", role: "status" });
  const actions = createElement("div", "actions", createElement("small", "muted", "Ctrl+Enter"), stop, submit);
  const body = createElement("form", "", fields.node, raw, actions);
  body.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    body.requestSubmit();
  };
  body.onsubmit = async (event) => {
    event.preventDefault();
    if (!stop.hidden) return;
    const running = new AbortController();
    [stop.hidden, stop.onclick] = [false, () => running.abort()];
    setChildren(result, renderBadge("pending", "info"));
    try {
      const span = await callTool(name, raw.hidden ? fields.read() : raw.value, running.signal);
      const head = span && createElement("div", "traits", renderStateBadge(span.state), span.end > span.start && createElement("small", "muted", formatDuration(span.end - span.start)));
      setChildren(result, head, ...(span ? renderOutcome(span) : []));
    } catch (error) {
      setChildren(result, renderError(running.signal.aborted ? "Stopped. A call with side effects may still have taken effect." : error));
    }
    if (document.activeElement === stop) submit.focus();
    stop.hidden = true;
  };
  return createElement("section", { className: "card", ariaLabel: "Call" }, createElement("header", "", createElement("h2", "", "Try it"), asJSON), body, result);
}

/**
 * Calls a tool, after a confirmation if the server requires one. It returns undefined if the user declines.
 * @param {string} tool
 * @param {string | undefined} args
 * @param {AbortSignal} signal
 * @returns {Promise<Span | undefined>}
 */
async function callTool(tool, args, signal) {
  for (let confirmed = 0; ; ) {
    const { call, confirm } = await postJSON("call", { tool, args, confirmed }, signal);
    if (!confirm) return call;
    const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("confirm"));
    const approve = state?.tools?.find((t) => t.name === tool)?.approve;
    setChildren(getElement("confirm-title"), `Run ${tool}?`);
    setChildren(getElement("confirm-why"), `This tool ${approve ? "needs approval" : "has side effects"}. It will run for real, with these arguments.`);
    setChildren(getElement("confirm-args"), renderCode(confirm.args));
    dialog.returnValue = "";
    dialog.showModal();
    await new Promise((resolve) => (dialog.onclose = resolve));
    if (dialog.returnValue !== "run") return;
    confirmed = confirm.build;
  }
}

for (const [value, label] of Object.entries(formats)) {
  const choice = createElement("input", { type: "radio", name: "format", checked: value === format });
  choice.onchange = () => {
    format = value;
    renderTools();
  };
  getElement("formats").append(createElement("label", "", choice, label));
}
getElement("filter").oninput = renderTools;
getElement("filter").onkeydown = (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  /** @type {HTMLElement | null} */ (getElement("tool-list").querySelector("[aria-current=true]"))?.focus();
};
enableArrowKeys(getElement("tool-list"));
