// Renders an eval report: its rates, its confusion matrix and its misses.

import { renderBadge, formatCount, formatDuration, setChildren, renderLabelled, createElement, formatPlural, renderStat } from "./dom.js";
import { renderCode } from "./json.js";

/**
 * The JSON of package eval.
 * @typedef {{share: number, low: number, high: number, cases: number}} Rate
 * @typedef {{want: string, got: string, count: number}} Cell
 * @typedef {{id: string, text: string, want?: {name: string, args?: object, accept?: object}[]}} Question
 * @typedef {{partial: boolean, repeats: number, cases: Question[] | null, variants: Summary[] | null}} Report
 *
 * @typedef {object} Trial
 * @property {number} case
 * @property {string} verdict
 * @property {string} [reason]
 * @property {string} [text]
 * @property {{name: string, args: string}[]} [got]
 * @property {{name: string, text: string}[]} [competed]
 *
 * @typedef {object} Summary
 * @property {string} name
 * @property {Rate} right
 * @property {Rate} right_tool
 * @property {Rate} right_arguments
 * @property {Rate} needless
 * @property {number} failed
 * @property {import("./api.js").Usage} usage
 * @property {number} median_seconds
 * @property {{difference: number, low: number, high: number, better: number, worse: number}} [versus]
 * @property {Cell[] | null} confusion
 * @property {Trial[] | null} trials
 */

/** Above this many tools the matrix is unreadable, and the confusions are listed instead. */
const maxMatrixTools = 16;
const missesPerPage = 100;

/** @param {number} share */
const formatPercent = (share) => (100 * share).toFixed(1);

/**
 * @param {string} label
 * @param {Rate} rate
 */
const renderRate = (label, { share, low, high, cases }) =>
  cases === 0 ? renderStat(label, "–", "no cases") : renderStat(label, `${formatPercent(share)}%`, `${formatPercent(low)}–${formatPercent(high)}, of ${formatCount(cases)}`);

/** @param {string} name */
const renderToolName = (name) => (name ? createElement("code", "", name) : createElement("i", "", "no call"));

/**
 * @param {Cell} cell
 * @param {number} total of its row
 */
function renderCell({ want: expected, got, count: n }, total) {
  if (n === 0) return createElement("td", "zero", "0");
  const node = createElement("td", expected === got ? "good" : "bad", formatCount(n));
  node.style.setProperty("--share", String(n / total));
  return node;
}

/**
 * @param {"row" | "col"} scope
 * @param {Node | string} label
 */
const renderHeader = (scope, label) => createElement("th", { scope }, label);

/** @param {Cell[]} cells */
function renderMatrix(cells) {
  const names = [...new Set(cells.flatMap((cell) => [cell.want, cell.got]))].sort((a, b) => Number(!a) - Number(!b) || a.localeCompare(b));
  if (names.length > maxMatrixTools) {
    const wrong = cells.filter((cell) => cell.want !== cell.got).sort((a, b) => b.count - a.count);
    const rows = wrong.map((cell) => createElement("tr", "", renderHeader("row", renderToolName(cell.want)), renderHeader("row", renderToolName(cell.got)), renderCell(cell, wrong[0].count)));
    return createElement("table", "matrix", createElement("tr", "", ...["Expected", "Called", "Times"].map((label) => renderHeader("col", label))), ...rows);
  }
  const rows = names.flatMap((expected) => {
    const row = cells.filter((cell) => cell.want === expected);
    const total = row.reduce((sum, cell) => sum + cell.count, 0);
    const tableCells = names.map((got) => renderCell(row.find((cell) => cell.got === got) ?? { want: expected, got, count: 0 }, total));
    return total === 0 ? [] : [createElement("tr", "", renderHeader("row", renderToolName(expected)), ...tableCells)];
  });
  const top = createElement("tr", "", createElement("td"), ...names.map((name) => renderHeader("col", renderToolName(name))));
  return createElement("table", names.length > 4 ? "matrix wide" : "matrix", top, ...rows);
}

/**
 * @param {Trial} trial
 * @param {Question | undefined} question
 */
function renderMiss({ verdict, reason, text, got, competed }, question) {
  const expectedCalls = question?.want?.map((call) => `${call.name} ${JSON.stringify(call.args ?? call.accept) ?? ""}`);
  const called = got?.map((call) => `${call.name} ${call.args}`);
  const descriptions = competed?.map((tool) => createElement("p", "", renderToolName(tool.name), " ", createElement("span", "muted", tool.text)));
  const title = createElement("span", "title", createElement("b", "", question?.text), createElement("small", "", reason));
  return createElement(
    "details",
    "miss",
    createElement("summary", "", title, renderBadge(verdict.replaceAll("_", " "), verdict === "failed" ? "" : "bad")),
    createElement(
      "div",
      "detail",
      createElement("div", "pair", renderLabelled(`Expected by ${question?.id}`, renderCode(expectedCalls?.join("\n") ?? "no call")), renderLabelled("Called", renderCode(called?.join("\n") ?? "no call"))),
      renderLabelled("The model said", text && renderCode(text)),
      renderLabelled("Descriptions that competed", descriptions && createElement("div", "", ...descriptions)),
    ),
  );
}

/**
 * @param {Trial[]} trials
 * @param {Question[]} questions
 */
function renderMissList(trials, questions) {
  const list = createElement("div");
  const more = createElement("button", "small more", "Show more");
  const showMore = () => {
    const shownCount = list.children.length;
    list.append(...trials.slice(shownCount, shownCount + missesPerPage).map((trial) => renderMiss(trial, questions[trial.case])));
    more.hidden = list.children.length === trials.length;
  };
  more.onclick = showMore;
  showMore();
  if (trials.length === 0) setChildren(list, createElement("p", "muted more", "None."));
  return createElement("div", "", list, more);
}

/**
 * @param {string} title
 * @param {string} note
 * @param {Node} body
 */
const renderCard = (title, note, body) => createElement("section", { className: "card", ariaLabel: title }, createElement("header", "", createElement("h2", "", title), createElement("small", "muted", note)), body);

/**
 * @param {Summary} summary
 * @param {Question[]} questions
 */
function renderVariant(summary, questions) {
  const { versus, failed, usage } = summary;
  const misses = (summary.trials ?? []).filter((trial) => trial.verdict !== "right");
  return createElement(
    "div",
    "variant",
    createElement("h2", "mono", summary.name),
    versus && createElement("p", "muted", `Against the first: ${formatPercent(versus.difference)} points (${formatPercent(versus.low)} to ${formatPercent(versus.high)}); better in ${formatPlural(versus.better, "case")}, worse in ${versus.worse}.`),
    createElement(
      "div",
      "stats",
      renderRate("Right", summary.right),
      renderRate("Right tool", summary.right_tool),
      renderRate("Right arguments", summary.right_arguments),
      renderRate("Needless calls", summary.needless),
      renderStat("Tokens", formatCount((usage.input ?? 0) + (usage.output ?? 0)), `${formatDuration(1000 * summary.median_seconds)} a request`),
      renderStat("Failed requests", formatCount(failed), "in no rate"),
    ),
    createElement(
      "div",
      "columns",
      renderCard("Confusion", "A row is what was expected, a column what was called", createElement("div", "grid", renderMatrix(summary.confusion ?? []))),
      renderCard("Misses", formatPlural(misses.length, "request"), renderMissList(misses, questions)),
    ),
  );
}

/**
 * @param {Report} report
 * @param {string} source the name of its file
 */
export function renderReport({ partial, repeats, cases, variants }, source) {
  const facts = [source, formatPlural(cases?.length ?? 0, "case"), repeats > 1 && `each asked ${repeats} times`, "ranges are 95% intervals"];
  return createElement(
    "div",
    "",
    createElement("div", "traits", createElement("p", "muted", facts.filter(Boolean).join(" · ")), partial && renderBadge("stopped before its end", "warn")),
    ...(variants ?? []).map((summary) => renderVariant(summary, cases ?? [])),
  );
}
