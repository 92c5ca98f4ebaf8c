// Runs a cases file or opens a saved report, and shows the report.

import { postJSON, fetchJSON } from "./api.js";
import { getElement, renderEmptyState, renderError, setChildren, createElement } from "./dom.js";
import { parseJSON } from "./json.js";
import { renderReport } from "./report.js";

/** @typedef {{running: boolean, done: number, total: number, cases: string, source: string, reports: number, error: string}} EvalState */

let reportCount = 0;
let reportJSON = "";

export async function refreshEval() {
  /** @type {EvalState} */
  const state = await fetchJSON("eval");
  const hadFocus = document.activeElement;
  getElement("eval-stop").hidden = !state.running;
  getElement("eval-again").hidden = state.running || !state.cases;
  getElement("eval-save").hidden = state.reports === 0;
  if (hadFocus instanceof HTMLElement && hadFocus.hidden) getElement(state.running ? "eval-stop" : "eval-again").focus();
  const progress = createElement("label", "progress", `${state.cases}: ${state.done} of ${state.total}`, createElement("progress", { max: state.total || 1, value: state.done }));
  setChildren(getElement("eval-status"), state.running && progress, state.error && renderError(state.error));
  if (state.reports === reportCount) return;
  reportJSON = await fetchJSON("eval/report");
  reportCount = state.reports;
  setChildren(getElement("report"), renderReport(parseJSON(reportJSON), state.source));
}

/** @param {unknown} error */
const showError = (error) => setChildren(getElement("eval-status"), renderError(error));

/**
 * Asks for a file, and posts its bytes.
 * @param {string} path
 */
function uploadFile(path) {
  const picker = createElement("input", { type: "file" });
  picker.onchange = () => {
    const file = picker.files?.[0];
    if (file) fetchJSON(`${path}?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file }).catch(showError);
  };
  picker.click();
}

getElement("eval-run").onclick = () => uploadFile("eval");
getElement("eval-open").onclick = () => uploadFile("eval/report");
getElement("eval-again").onclick = () => postJSON("eval").catch(showError);
getElement("eval-stop").onclick = () => postJSON("eval/stop").catch(showError);
getElement("eval-save").onclick = () => {
  const href = URL.createObjectURL(new Blob([reportJSON], { type: "application/json" }));
  createElement("a", { href, download: "report.json" }).click();
  URL.revokeObjectURL(href);
};
setChildren(getElement("report"), renderEmptyState("No report yet", 'A cases file has a line for each question, such as {"question": "Is it cold?", "calls": ["get_weather"]}'));
