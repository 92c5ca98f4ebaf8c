// Renders a run as a timeline of the model's turns and the tools' calls.

import { renderBadge, formatCount, formatDuration, renderEmptyState, renderError, setChildren, renderLabelled, createElement, formatPlural, renderStat, syncChildren } from "./dom.js";
import { renderCode, indentJSON, escapeInvisible } from "./json.js";

/** @import { File, Run, Span, Usage } from "./api.js" */

/** @type {Record<string, Parameters<typeof renderBadge>>} */
const stateBadges = {
  succeeded: ["succeeded", "good"],
  done: ["done", "good"],
  running: ["running", "info"],
  waiting: ["needs approval", "warn"],
  paused: ["needs approval", "warn"],
  queued: ["queued", ""],
  not_run: ["not run", "warn"],
  unknown: ["outcome unknown", "bad"],
  failed: ["failed", "bad"],
  stopped: ["stopped", "bad"],
};

/** @param {string} state of a run or a call */
export const renderStateBadge = (state) => renderBadge(...(stateBadges[state] ?? [state]));

/** @param {Usage} usage */
const formatTokens = ({ input = 0, output = 0 }) => `${formatCount(input)} in · ${formatCount(output)} out`;

/** @param {File} file */
export function renderFile({ media_type: type = "", name, data, url }) {
  if (data && /^image\/[\w.+-]+$/.test(type)) return createElement("img", { className: "file", alt: name ?? "The tool's image", src: `data:${type};base64,${data}` });
  return createElement("p", "muted", [name, type, url ?? formatPlural(atob(data ?? "").length, "byte")].filter(Boolean).join(" · "));
}

/**
 * Renders a call's result.
 * @param {Span} span
 */
export function renderOutcome({ repairs, text, files, error }) {
  return [
    renderLabelled("Repairs", repairs && createElement("ul", "callout warn", ...repairs.map((repair) => createElement("li", "", repair)))),
    renderLabelled("What the model reads", text && renderCode(text)),
    renderLabelled("Files", files && createElement("div", "", ...files.map(renderFile))),
    renderLabelled("Cause", error !== text && error && renderError(error)),
  ];
}

/** @param {Span} span */
function renderDetail(span) {
  if (span.tool) {
    const changed = span.args && indentJSON(span.args) !== indentJSON(span.sent ?? "");
    const sent = renderLabelled(changed ? "Arguments as written" : "Arguments", renderCode(span.sent || "{}"));
    return [createElement("div", "pair", sent, changed && renderLabelled("As run", renderCode(span.args ?? ""))), ...renderOutcome(span)];
  }
  const { cache_read: cached, reasoning } = span.usage;
  const facts = [
    span.firstText && `first text after ${formatDuration(span.firstText - span.start)}`,
    span.finish && `finish: ${span.finish}`,
    cached && `${formatPlural(cached, "token")} from the cache`,
    reasoning && `${formatPlural(reasoning, "token")} of thinking`,
  ];
  return [
    createElement("p", "muted", [span.name, ...facts].filter(Boolean).join(" · ")),
    renderLabelled("Thinking", span.reasoning && renderCode(span.reasoning)),
    renderLabelled("Text", span.text && renderCode(span.text)),
    renderLabelled("Error", span.error && renderError(span.error)),
  ];
}

/** A Timeline keeps one node up to date with a run. */
export class Timeline {
  #head = createElement("div");
  #spans = createElement("div", "spans");
  /** The spans that are open, as "run/index". @type {Set<string>} */
  #open = new Set();

  /**
   * @param {HTMLElement} node
   * @param {string} hint shown while there is no run
   */
  constructor(node, hint) {
    this.hint = hint;
    setChildren(node, this.#head, this.#spans);
    this.showRun(undefined);
  }

  /** @param {Run | undefined} run */
  showRun(run) {
    const spans = run?.spans ?? [];
    setChildren(this.#head, ...(run ? renderSummary(run, spans) : [renderEmptyState("No run yet", this.hint)]));
    let turns = 0;
    // The end is omitted, so that a running span's row is not rendered again as it grows.
    const rows = spans.map((span, i) => ({ span: { ...span, end: 0 }, key: `${run?.id}/${i}`, turn: span.tool ? 0 : ++turns }));
    syncChildren(this.#spans, rows, (row) => this.#renderRow(row));
    const totalMillis = Math.max(run?.elapsed ?? 0, 0.001);
    spans.forEach(({ start, end }, i) => {
      const row = /** @type {HTMLElement} */ (this.#spans.children[i]);
      row.style.setProperty("--start", String(start / totalMillis));
      row.style.setProperty("--length", String((end - start) / totalMillis));
      setChildren(row.getElementsByClassName("time")[0], end > start && formatDuration(end - start));
    });
  }

  /** @param {{span: Span, key: string, turn: number}} row */
  #renderRow({ span, key, turn }) {
    const badges = [
      span.repairs && renderBadge("repaired", "warn"),
      span.asked && span.args && renderBadge("approved", "good"),
      span.state !== "succeeded" && renderStateBadge(span.state),
    ];
    const note = span.tool ? escapeInvisible(span.sent ?? "") : span.state === "succeeded" && `tokens: ${formatTokens(span.usage)}`;
    const title = createElement("span", "title", createElement("b", "", span.tool ? span.name : `Model turn ${turn}`), ...badges, createElement("small", "", note));
    const row = createElement(
      "details",
      { className: `span ${span.tool ? "tool" : "model"} ${span.state}`, open: this.#open.has(key) },
      createElement("summary", "", title, createElement("span", "track", createElement("i")), createElement("span", "time")),
      createElement("div", "detail", ...renderDetail(span)),
    );
    row.ontoggle = () => (row.open ? this.#open.add(key) : this.#open.delete(key));
    return row;
  }
}

/**
 * @param {Run} run
 * @param {Span[]} spans
 */
function renderSummary(run, spans) {
  const calls = spans.filter((span) => span.tool).length;
  const { input = 0, output = 0 } = run.usage;
  return [
    createElement("div", "heading", createElement("div", "", createElement("h1", "", run.title), createElement("p", "muted", run.model ?? "Called from the form")), renderStateBadge(run.status)),
    createElement(
      "div",
      "stats",
      renderStat("Time", formatDuration(run.elapsed), spans.some((span) => span.asked) ? "without approvals" : ""),
      renderStat("Turns", formatCount(spans.length - calls)),
      renderStat("Calls", formatCount(calls)),
      renderStat("Tokens", formatCount(input + output), formatTokens(run.usage)),
    ),
    run.error && renderError(run.error),
    run.limit && createElement("p", "callout warn", `The run reached its limit on ${run.limit}.`),
  ];
}
