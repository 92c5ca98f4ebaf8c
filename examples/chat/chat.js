import { Thread, newID, textOf } from "./agui.js";

/** @param {string} selector */
const findElement = (selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));

// The thread's id is in the URL fragment, so that it survives a reload.
if (!location.hash) history.replaceState(null, "", `#${newID()}`);
const thread = new Thread("agent", location.hash.slice(1), renderChat);

/**
 * Creates an element. Text is never parsed as HTML.
 * @param {string} tag
 * @param {string} className
 * @param {string} textContent
 * @param {() => void} [onclick]
 */
function createElement(tag, className, textContent, onclick) {
  return Object.assign(document.createElement(tag), { className, textContent, onclick });
}

/** @param {import("./agui.js").Interrupt} interrupt */
function renderApproval({ id, metadata: call }) {
  /** @param {boolean} approved */
  const decide = (approved) => {
    findElement("input").focus();
    thread.decide(id, { approved });
  };
  const box = createElement("div", "question", "");
  box.append(
    createElement("p", "", `Run ${call.name} with ${call.arguments}?`),
    createElement("button", "main", "Allow", () => decide(true)),
    createElement("button", "", "Deny", () => decide(false)),
  );
  return box;
}

function renderChat() {
  const lines = thread.messages.flatMap((message) => [
    createElement("p", message.role, textOf(message)),
    ...(message.toolCalls ?? []).map((call) => createElement("p", "call", `${call.function.name} ${call.function.arguments}`)),
  ]);
  // Unchanged lines are kept, so that a screen reader does not repeat them.
  const log = findElement("#log");
  lines.forEach((line, i) => {
    const old = log.children[i];
    if (!old) log.append(line);
    else if (!old.isEqualNode(line)) old.replaceWith(line);
  });
  while (log.children.length > lines.length) log.lastChild?.remove();

  findElement("#ask").replaceChildren(...thread.interrupts.map(renderApproval));
  if (thread.error) findElement("#ask").append(createElement("p", "", thread.error), createElement("button", "", "Try again", () => thread.retry()));
  findElement("form button").textContent = thread.running ? "Stop" : "Send";
  findElement("main").scrollTop = findElement("main").scrollHeight;
}

findElement("form button").addEventListener("click", (event) => {
  if (!thread.running) return;
  event.preventDefault();
  thread.stop();
});

findElement("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = findElement("input").value.trim();
  findElement("input").value = "";
  if (text) thread.send(text);
});

thread.load();
