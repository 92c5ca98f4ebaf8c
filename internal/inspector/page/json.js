// Renders JSON from its source text, so that no number is rounded.

import { createElement } from "./dom.js";

const tokenPattern = /"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;

/** Above this many characters, syntax highlighting is too slow. */
const maxColoured = 100_000;

/** @param {string} text */
export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Yields the tokens of valid JSON, indented, each with its class.
 * @param {string} text
 * @returns {Generator<[string, string]>}
 */
function* tokenizeJSON(text) {
  const tokens = text.match(tokenPattern) ?? [];
  let depth = 0;
  const line = () => "\n" + "  ".repeat(depth);
  for (const [i, t] of tokens.entries()) {
    if (t === "{" || t === "[") yield (depth++, [t + line(), ""]);
    else if (t === "}" || t === "]") yield (depth--, [line() + t, ""]);
    else if (t === ",") yield [t + line(), ""];
    else if (t === ":") yield [": ", ""];
    else if (t[0] === '"') yield [t, tokens[i + 1] === ":" ? "key" : "string"];
    else yield [t, "{[".includes(t[0]) ? "" : "literal"];
  }
}

/** @param {string} text */
export const indentJSON = (text) => (isJSON(text) ? Array.from(tokenizeJSON(text), ([fragment]) => fragment).join("") : text);

/**
 * Escapes characters that cannot be seen, or that reorder their neighbours.
 * @param {string} text
 */
export const escapeInvisible = (text) =>
  text.replace(/\p{Cf}/gu, (c) => c.split("").map((unit) => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0")).join(""));

/**
 * Renders a block of text, indented and coloured if it is a JSON object or array.
 * @param {string} text
 */
export function renderCode(text) {
  if (text.length > maxColoured || !/^\s*[{[]/.test(text) || !isJSON(text)) return createElement("pre", "code", text);
  const block = createElement("pre", "code");
  let line = block.appendChild(createElement("div"));
  for (const [fragment, kind] of tokenizeJSON(escapeInvisible(text))) {
    const [before, margin] = kind ? [fragment] : fragment.split("\n");
    line.append(kind ? createElement("span", kind, before) : before);
    if (margin === undefined) continue;
    line = block.appendChild(createElement("div", "", margin));
    line.style.setProperty("--margin", `${margin.search(/[^ ]|$/) + 2}ch`); // A long line wraps at its own indentation.
  }
  return block;
}

/** @type {{rawJSON?: (text: string) => unknown}} */
const jsonExtensions = /** @type {object} */ (JSON);

/**
 * Like JSON.parse, but preserves integers too large for a double, so that JSON.stringify writes them back exactly.
 * @param {string} text
 * @returns {any}
 */
export function parseJSON(text) {
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const reviver = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context && jsonExtensions.rawJSON ? jsonExtensions.rawJSON(context.source) : value;
  return JSON.parse(text, reviver);
}
