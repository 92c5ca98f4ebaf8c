// DOM helpers. All text enters the page through them, and is never parsed as HTML.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string | Partial<HTMLElementTagNameMap[K]>} [properties] or only the class name
 * @param {Child[]} children
 */
export function createElement(tag, properties = "", ...children) {
  const node = document.createElement(tag);
  Object.assign(node, typeof properties === "string" ? { className: properties } : properties);
  setChildren(node, ...children);
  return node;
}

/**
 * Replaces the children of a node.
 * @param {Element} node
 * @param {Child[]} children
 */
export function setChildren(node, ...children) {
  node.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @type {WeakMap<Element, string>} */
const renderedKeys = new WeakMap();

/**
 * Renders one child of node for each item. A child whose item is unchanged is kept, with its focus and selection.
 * @template T
 * @param {Element} node
 * @param {T[]} items
 * @param {(item: T) => Element} render
 */
export function syncChildren(node, items, render) {
  items.forEach((item, i) => {
    const previous = node.children[i];
    const key = JSON.stringify(item);
    if (previous && renderedKeys.get(previous) === key) return;
    const child = render(item);
    renderedKeys.set(child, key);
    const focused = previous?.contains(document.activeElement);
    if (previous) previous.replaceWith(child);
    else node.append(child);
    if (focused) focusWithin(child);
  });
  while (node.children.length > items.length) node.lastElementChild?.remove();
}

const focusable = "a, button, summary, input, textarea, select";

/** @param {Element} node */
export function focusWithin(node) {
  /** @type {HTMLElement | null} */ (node.matches(focusable) ? node : node.querySelector(focusable))?.focus({ preventScroll: true });
}

/** @param {string} id of an element in index.html */
export const getElement = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad" | "info" | ""} [tone]
 */
export const renderBadge = (text, tone = "") => createElement("span", `badge ${tone}`, text);

/**
 * @param {string} title
 * @param {string} hint
 */
export const renderEmptyState = (title, hint) => createElement("div", "empty", createElement("b", "", title), createElement("p", "", hint));

/** @param {unknown} error */
export const renderError = (error) => createElement("p", "callout bad", error instanceof Error ? error.message : String(error));

/**
 * @param {string} label
 * @param {string} value
 * @param {string} [note]
 */
export const renderStat = (label, value, note) => createElement("div", "stat", createElement("span", "label", label), createElement("b", "", value), note && createElement("small", "", note));

/**
 * @param {string} label
 * @param {Child} content nothing is rendered if it is empty
 */
export const renderLabelled = (label, content) => content && createElement("div", "labelled", createElement("span", "label", label), content);

/** @param {number} n */
export const formatCount = (n) => n.toLocaleString("en");

/**
 * @param {number} n
 * @param {string} noun
 */
export const formatPlural = (n, noun) => `${formatCount(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} ms */
export function formatDuration(ms) {
  if (ms >= 1000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

/**
 * Lets the arrow keys move through a list of links, of which only the current one is a tab stop.
 * @param {HTMLElement} list
 */
export function enableArrowKeys(list) {
  list.addEventListener("keydown", (event) => {
    const link = /** @type {Element} */ (event.target);
    const next = {
      ArrowDown: link.nextElementSibling,
      ArrowUp: link.previousElementSibling,
      Home: list.firstElementChild,
      End: list.lastElementChild,
    }[event.key];
    if (!(next instanceof HTMLAnchorElement)) return;
    event.preventDefault();
    next.focus();
    location.replace(next.href);
  });
}

/**
 * Renders an entry of a list in the sidebar.
 * @param {string} href
 * @param {boolean} current
 * @param {string} title
 * @param {string} note
 * @param {Child} mark
 */
export function renderListEntry(href, current, title, note, mark) {
  const properties = { href, tabIndex: current ? 0 : -1, ariaCurrent: String(current) };
  return createElement("a", properties, createElement("b", "", title), mark || createElement("span"), createElement("small", "", note));
}
