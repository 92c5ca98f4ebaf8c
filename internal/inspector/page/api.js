// The client for the HTTP API of "wield dev".

/**
 * @typedef {{rule: string, severity: string, tool?: string, message: string, place?: string}} Finding
 * @typedef {{message: string, position?: string, line?: number, first?: number, source?: string[]}} Diagnostic
 * @typedef {{input?: number, output?: number, cache_read?: number, reasoning?: number}} Usage
 * @typedef {{media_type?: string, name?: string, data?: string, url?: string}} File
 *
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} description
 * @property {string} schema
 * @property {string} [position]
 * @property {boolean} readOnly
 * @property {boolean} idempotent
 * @property {boolean} approve
 * @property {string} [timeout]
 * @property {string} [unrunnable]
 *
 * @typedef {object} State
 * @property {string} name
 * @property {string} model
 * @property {boolean} building
 * @property {number} build
 * @property {Tool[] | null} tools
 * @property {Finding[] | null} findings
 * @property {Diagnostic[] | null} diagnostics
 *
 * @typedef {object} Span
 * @property {boolean} tool
 * @property {string} name
 * @property {string} state
 * @property {number} start
 * @property {number} end
 * @property {Usage} usage
 * @property {string} [text]
 * @property {string} [error]
 * @property {string} [reasoning]
 * @property {number} [firstText]
 * @property {string} [finish]
 * @property {string} [sent]
 * @property {string} [args]
 * @property {string[]} [repairs]
 * @property {File[]} [files]
 * @property {boolean} [asked]
 *
 * @typedef {object} Run
 * @property {number} id
 * @property {string} [thread]
 * @property {string} title
 * @property {string} [model]
 * @property {string} started
 * @property {string} status
 * @property {string} [error]
 * @property {string} [limit]
 * @property {number} elapsed
 * @property {Usage} usage
 * @property {Span[]} [spans]
 */

/** The headers of every request. */
export const headers = new Headers();

/** Moves the token from the URL to localStorage, which unlike a cookie is private to this port. */
export async function signIn() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const ticket = fragment.get("ticket");
  let token = fragment.get("token");
  if (token || ticket) history.replaceState(null, "", "#tools");
  if (ticket) {
    headers.set("Authorization", `Bearer ${ticket}`);
    token = await postJSON("token").catch(() => null); // The next request reports the failure.
  }
  if (token) localStorage.setItem("token", token);
  headers.set("Authorization", `Bearer ${localStorage.getItem("token")}`);
}

/**
 * @param {string} path
 * @param {RequestInit} [init]
 * @returns {Promise<any>}
 */
export async function fetchJSON(path, init) {
  const response = await fetch(`api/${path}`, { ...init, headers });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

/**
 * @param {string} path
 * @param {unknown} [body]
 * @param {AbortSignal} [signal]
 */
export const postJSON = (path, body, signal) => fetchJSON(path, { method: "POST", body: JSON.stringify(body), signal });

/** @param {number} ms */
const sleepFor = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Calls a topic's function at the start, and whenever the topic changes on the server.
 * @param {Record<string, () => Promise<void>>} topics
 * @param {(message: string) => void} onConnectionError receives the reason that the server is unreachable, or ""
 */
export async function subscribeToChanges(topics, onConnectionError) {
  for (let lastVersion = 0, isDisconnected = false; ; await sleepFor(isDisconnected ? 1000 : 50)) {
    // A browser allows six connections to a server, for all its tabs together.
    while (document.hidden && lastVersion > 0) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    try {
      /** @type {Record<string, number>} */
      const versions = await fetchJSON(`changes?after=${lastVersion}`);
      for (const [topic, refresh] of Object.entries(topics)) if (lastVersion === 0 || versions[topic] > lastVersion) await refresh();
      if (isDisconnected) onConnectionError("");
      [lastVersion, isDisconnected] = [Math.max(...Object.values(versions)), false];
    } catch (error) {
      onConnectionError(error instanceof TypeError ? '"wield dev" has stopped. Start it again, and open the address that it prints.' : /** @type {Error} */ (error).message);
      [lastVersion, isDisconnected] = [0, true];
    }
  }
}
