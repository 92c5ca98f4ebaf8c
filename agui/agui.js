// A client for wield's AG-UI handler, with no dependencies.

/**
 * @typedef {{name: string, arguments: string}} Call
 * @typedef {{type: string, text?: string, source?: {value: string, mimeType: string}}} Part
 * @typedef {{id: string, toolCallId: string, metadata: Call, responseSchema: {properties: object}}} Interrupt
 * @typedef {{approved: boolean, reason?: string, editedArgs?: unknown}} Decision
 * @typedef {{text?: string, done?: number, total?: number}} Progress
 *
 * @typedef {object} Message
 * @property {string} id
 * @property {string} role user, assistant, reasoning or tool
 * @property {string | Part[]} content
 * @property {{id: string, function: Call}[]} [toolCalls]
 * @property {string} [toolCallId]
 * @property {{outcome: string}} [metadata] succeeded, failed, not_run or unknown
 */

/** Returns a random id. (crypto.randomUUID is missing from pages on plain HTTP.) */
export function newID() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (b) => b.toString(16).padStart(2, "0")).join("");
}

/**
 * Returns the text of a message, without its files.
 * @param {Message} message
 */
export function textOf({ content }) {
  return typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
}

/**
 * Yields the JSON of each server-sent event in a response.
 * @param {Response} response
 * @returns {AsyncGenerator<any>}
 */
async function* readEvents(response) {
  if (!response.ok || !response.body) throw new Error((await response.text()).trim());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

/** A Thread is one conversation. It calls onChange whenever a field has changed. */
export class Thread {
  /** @type {Message[]} */
  messages = [];
  /** The calls that wait for {@link Thread.decide}. @type {Interrupt[]} */
  interrupts = [];
  /** The latest progress of each call, by its id. @type {Map<string, Progress>} */
  progress = new Map();
  /** Why the last request failed, or "". */
  error = "";

  /** @type {AbortController | undefined} */
  #abortController;
  /** @type {Map<string, object>} */
  #answers = new Map();
  /** @type {object} */
  #lastInput = {};
  /** The newest message, until the server is known to have it. @type {Message | undefined} */
  #unconfirmedMessage;

  /**
   * @param {string} url the handler's URL
   * @param {string} id the thread's id
   * @param {() => void} onChange
   * @param {RequestInit} [init] options for fetch, such as headers
   */
  constructor(url, id, onChange, init = {}) {
    this.url = url;
    this.id = id;
    this.onChange = onChange;
    this.init = init;
  }

  get running() {
    return this.#abortController !== undefined;
  }

  /** Fetches the stored messages and interrupts, and runs nothing. */
  load() {
    return this.#postInput({});
  }

  /**
   * Sends a message. Calls that still wait are not run.
   * @param {string | Part[]} content
   */
  async send(content) {
    if (this.running) throw new Error("A run is in progress; stop it first.");
    const ids = [...this.interrupts.map((i) => i.id), ...this.#answers.keys()];
    const replies = this.messages.filter((m) => m.role === "assistant").slice(-1);
    const message = { id: newID(), role: "user", content };
    this.messages = [...this.messages.filter((m) => m !== this.#unconfirmedMessage), message];
    this.#unconfirmedMessage = message;
    await this.#postUpdate({
      messages: [...replies.map(({ id, role }) => ({ id, role })), message],
      resume: ids.map((interruptId) => ({ interruptId, status: "cancelled" })),
    });
  }

  /**
   * Answers an interrupt. The run continues once every interrupt has an answer.
   * @param {string} interruptId
   * @param {Decision} payload
   */
  async decide(interruptId, payload) {
    if (!this.interrupts.some((i) => i.id === interruptId)) return;
    this.#answers.set(interruptId, { interruptId, status: "resolved", payload });
    this.interrupts = this.interrupts.filter((i) => i.id !== interruptId);
    if (this.interrupts.length > 0) return this.onChange();
    await this.#postUpdate({ resume: [...this.#answers.values()] });
  }

  /** Sends the last request again, which finishes a run that failed or was stopped. */
  retry() {
    return this.#postInput(this.#lastInput);
  }

  /** Cancels the run. */
  stop() {
    this.#abortController?.abort();
  }

  /**
   * Posts input. If it conflicts with the thread, which another tab may have changed, the thread is reloaded.
   * @param {object} input
   */
  async #postUpdate(input) {
    if (!["bad_edit", "pending", "not_waiting"].includes((await this.#postInput(input)) ?? "")) return;
    const { error } = this;
    await this.load();
    this.error = error;
    this.onChange();
  }

  /**
   * @param {object} input
   * @returns {Promise<string | undefined>} the code of a RUN_ERROR
   */
  async #postInput(input) {
    if (this.running) return;
    const { signal } = (this.#abortController = new AbortController());
    const headers = new Headers(this.init.headers);
    headers.set("Content-Type", "application/json");
    const body = JSON.stringify({ threadId: this.id, runId: newID(), messages: [], ...input });
    this.#lastInput = input;
    this.error = "";
    this.onChange();
    let lastEvent;
    try {
      for await (lastEvent of readEvents(await fetch(this.url, { ...this.init, method: "POST", headers, body, signal }))) {
        this.#applyEvent(lastEvent);
        this.onChange();
      }
      if (lastEvent?.type !== "RUN_FINISHED") this.error = lastEvent?.message ?? "The connection was lost.";
    } catch (error) {
      this.error = signal.aborted ? "The run was stopped." : /** @type {Error} */ (error).message;
    }
    this.#abortController = undefined;
    this.onChange();
    return lastEvent?.code;
  }

  /**
   * @param {string} id
   * @param {string} role
   */
  #ensureMessage(id, role) {
    let message = this.messages.findLast((m) => m.id === id);
    if (!message) this.messages.push((message = { id, role, content: "" }));
    return message;
  }

  /** @param {any} e an event */
  #applyEvent(e) {
    if (e.type !== "RUN_STARTED" && e.type !== "RUN_ERROR") this.#unconfirmedMessage = undefined;
    switch (e.type) {
      case "MESSAGES_SNAPSHOT":
        this.messages = e.messages;
        this.interrupts = [];
        this.#answers.clear();
        break;
      case "TEXT_MESSAGE_CONTENT":
        this.#ensureMessage(e.messageId, "assistant").content += e.delta;
        break;
      case "REASONING_MESSAGE_CONTENT":
        this.#ensureMessage(e.messageId, "reasoning").content += e.delta;
        break;
      case "TOOL_CALL_START":
        (this.#ensureMessage(e.parentMessageId, "assistant").toolCalls ??= []).push({
          id: e.toolCallId,
          function: { name: e.toolCallName, arguments: "" },
        });
        break;
      case "TOOL_CALL_ARGS": {
        const call = this.messages.findLast((m) => m.toolCalls)?.toolCalls?.at(-1);
        if (call) call.function.arguments += e.delta;
        break;
      }
      case "TOOL_CALL_RESULT":
        Object.assign(this.#ensureMessage(e.messageId, "tool"), { toolCallId: e.toolCallId, content: e.content, metadata: e.metadata });
        break;
      case "CUSTOM":
        if (e.name === "wield.progress") this.progress.set(e.value.toolCallId, e.value);
        break;
      case "RUN_FINISHED":
        this.interrupts = e.outcome.interrupts ?? [];
        this.#answers.clear();
        break;
    }
  }
}
