// The entry point: routing, keyboard shortcuts, the theme and the top bar.

import { subscribeToChanges, postJSON, fetchJSON, signIn } from "./api.js";
import { startChat } from "./chat.js";
import { getElement, setChildren, createElement, formatPlural, syncChildren } from "./dom.js";
import { refreshEval } from "./eval.js";
import { selectRun, refreshRuns } from "./runs.js";
import { selectTool, showTools } from "./tools.js";

/** @import { Diagnostic, State } from "./api.js" */

const tabs = [...document.querySelectorAll(".top nav a")].map((tab) => /** @type {HTMLAnchorElement} */ (tab));
const model = getElement("model");
let currentModel = "";

/** @param {string} text */
const showNotice = (text) => setChildren(getElement("notice"), text && createElement("p", "", text));

/** Shows the view that the URL fragment names, such as #tools/get_weather, and returns it. */
function showCurrentView() {
  const [name, item = ""] = location.hash.split("/");
  const current = tabs.find((tab) => tab.hash === name) ?? tabs[0];
  for (const tab of tabs) {
    tab.ariaCurrent = tab === current ? "page" : null;
    getElement(`view-${tab.hash.slice(1)}`).hidden = tab !== current;
  }
  if (current.hash === "#tools") selectTool(decodeURIComponent(item));
  if (current.hash === "#runs") selectRun(item);
  return getElement(`view-${current.hash.slice(1)}`);
}

/** @param {Diagnostic} diagnostic */
function renderDiagnostic({ message, position, line, first = 0, source }) {
  const lines = source?.map((text, i) => createElement("span", first + i === line ? "line here" : "line", createElement("i", "", String(first + i)), text));
  return createElement("div", "fault", createElement("p", "", position && createElement("code", "", position), message), lines && createElement("pre", "code", ...lines));
}

async function refreshState() {
  /** @type {State} */
  const state = await fetchJSON("state");
  const status = state.building ? "building" : state.diagnostics ? "failed" : "ready";
  document.title = `${state.name} · wield dev`;
  document.body.dataset.status = status;
  setChildren(getElement("package"), state.name);
  setChildren(getElement("status"), { building: "Building…", failed: "Build failed", ready: formatPlural(state.tools?.length ?? 0, "tool") }[status]);
  syncChildren(getElement("faults"), state.diagnostics ?? [], renderDiagnostic);
  if (state.model !== currentModel) model.value = currentModel = state.model;
  showTools(state);
  startChat(status === "ready" && state.model !== "");
}

getElement("model-form").onsubmit = async (event) => {
  event.preventDefault();
  model.readOnly = true;
  await postJSON("model", model.value.trim()).then(() => showNotice(""), (error) => showNotice(error.message));
  model.readOnly = false;
};
// A name that was typed and not accepted must not look like the model in use.
model.onblur = () => (model.readOnly || model.value.trim() === currentModel ? undefined : (model.value = currentModel));

getElement("build").onclick = () => postJSON("build");

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
getElement("theme").onclick = () => {
  const dark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.style.colorScheme = dark ? "light" : "dark"));
};

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || target.closest("dialog")) return;
  if (target.matches("input:not([type=radio]), textarea, select")) {
    if (event.key === "Escape") target.blur();
    return;
  }
  const tab = event.key === "/" ? tabs[0] : tabs[Number(event.key) - 1];
  if (!tab) return;
  event.preventDefault();
  location.hash = tab.hash;
  const first = event.key === "/" ? "#filter" : "[aria-current=true], [data-first]";
  /** @type {HTMLElement | null} */ (showCurrentView().querySelector(first))?.focus();
});

await signIn();
addEventListener("hashchange", () => (/^#(token|ticket)=/.test(location.hash) ? location.reload() : showCurrentView()));
showCurrentView();
subscribeToChanges({ state: refreshState, runs: refreshRuns, eval: refreshEval }, showNotice);
