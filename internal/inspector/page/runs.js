// The list of runs, and the timelines of the selected run and of the chat.

import { fetchJSON } from "./api.js";
import { enableArrowKeys, getElement, formatDuration, renderListEntry, syncChildren } from "./dom.js";
import { Timeline, renderStateBadge } from "./timeline.js";

/** @import { Run } from "./api.js" */

const selectedTimeline = new Timeline(getElement("run"), "Each chat message and each call from a form is drawn here.");
const chatTimeline = new Timeline(getElement("chat-run"), "Send a message to see the model's turns and the tools' calls in time.");

/** @type {Run[]} */
let runs = [];
let selectedID = "";
let thread = "";
let latestRenderID = 0;

async function renderRuns() {
  const current = runs.find((run) => String(run.id) === selectedID) ?? runs[0];
  const entries = runs.map((run) => ({ run, current: run === current }));
  syncChildren(getElement("run-list"), entries, ({ run, current }) => {
    const note = `${new Date(run.started).toLocaleTimeString()} · ${run.thread ? "chat" : "form"} · ${formatDuration(run.elapsed)}`;
    return renderListEntry(`#runs/${run.id}`, current, run.title, note, run.status !== "done" && renderStateBadge(run.status));
  });
  const renderID = ++latestRenderID;
  const shownRuns = [current, runs.find((run) => run.thread === thread)];
  const details = await Promise.all(shownRuns.map((run) => run && fetchJSON(`runs/${run.id}`)));
  if (renderID !== latestRenderID) return;
  selectedTimeline.showRun(details[0]);
  chatTimeline.showRun(details[1]);
}

export async function refreshRuns() {
  runs = await fetchJSON("runs");
  await renderRuns();
}

/** @param {string} id of a run, or "" for the latest */
export function selectRun(id) {
  selectedID = id;
  return renderRuns();
}

/** @param {string} id of the chat's thread */
export function selectThread(id) {
  thread = id;
  return renderRuns();
}

// A run that is in a slow call causes no change notification, but its bars must grow.
setInterval(() => runs.some((run) => run.status === "running") && refreshRuns().catch(() => {}), 500);
enableArrowKeys(getElement("run-list"));
