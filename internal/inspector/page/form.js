// Builds a form from a JSON Schema. It does no validation: the server validates as it does a model's arguments.

import { setChildren, focusWithin, createElement } from "./dom.js";
import { isJSON } from "./json.js";

/**
 * @typedef {Record<string, any>} Schema
 * @typedef {{node: HTMLElement, read: () => string | undefined}} Field read returns JSON text, or undefined if the field is empty
 */

const keywordLabels = { minimum: "≥", maximum: "≤", exclusiveMinimum: ">", exclusiveMaximum: "<", format: "", pattern: "matches", default: "default" };

let lastID = 0;

/**
 * Follows references, and removes the null alternative, which an empty field represents.
 * @param {Schema | boolean} unresolved
 * @param {Schema} root
 */
function resolveSchema(unresolved, root) {
  let schema = typeof unresolved === "object" ? unresolved : {};
  for (let depth = 0; depth < 20; depth++) {
    const { $ref, anyOf, ...rest } = schema;
    const choices = /** @type {Schema[] | undefined} */ (anyOf)?.filter((choice) => choice.type !== "null");
    const path = /** @type {string | undefined} */ ($ref)?.split("/").slice(1);
    if (path) schema = { ...path.reduce((at, name) => at?.[name.replaceAll("~1", "/").replaceAll("~0", "~")], root), ...rest };
    else if (choices?.length === 1) schema = { ...choices[0], ...rest };
    else break;
  }
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  return /** @type {Schema} */ ({ ...schema, type: types.length === 1 ? types[0] : "JSON" });
}

/** @param {unknown} value */
const formatValue = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * @param {Schema} schema resolved
 * @param {Schema} root
 * @returns {Field}
 */
function createControl(schema, root) {
  /** @type {unknown[] | undefined} */
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);
  if (choices) {
    const options = choices.map((choice) => createElement("option", { value: JSON.stringify(choice) }, formatValue(choice)));
    const node = createElement("select", "", createElement("option", { value: "" }, "not given"), ...options);
    return { node, read: () => node.value || undefined };
  }
  if (schema.type === "object" && schema.properties) return createObjectField(schema, root);
  if (schema.type === "array" && schema.items && !schema.prefixItems) return createListField(resolveSchema(schema.items, root), root, Infinity);
  const simple = ["string", "integer", "number"].includes(schema.type);
  const node = simple ? createElement("input", { autocomplete: "off" }) : createElement("textarea", { className: "mono", rows: 2 });
  node.spellcheck = false;
  const read = () => (schema.type !== "string" && isJSON(node.value) ? node.value.trim() : JSON.stringify(node.value));
  return { node, read: () => (node.value === "" ? undefined : read()) };
}

/**
 * Creates a field of up to limit values, each added by a button. With a limit of 1 it is an
 * optional value instead of an array, which also ends the recursion of a recursive schema.
 * @param {Schema} schema the resolved schema of each value
 * @param {Schema} root
 * @param {number} limit
 * @returns {Field}
 */
function createListField(schema, root, limit) {
  /** @type {Set<Field>} */
  const items = new Set();
  const add = createElement("button", { type: "button", className: "small" }, "Add");
  add.onclick = () => {
    const item = createControl(schema, root);
    item.node.ariaLabel = `Item ${items.size + 1}`;
    const remove = createElement("button", { type: "button", className: "small" }, "Remove");
    const row = createElement("div", "item", item.node, remove);
    remove.onclick = () => {
      items.delete(item);
      row.remove();
      add.hidden = false;
      add.focus();
    };
    add.hidden = items.add(item).size >= limit;
    add.before(row);
    focusWithin(row);
  };
  const values = () => [...items].flatMap((item) => item.read() ?? []).join(",");
  return {
    node: createElement("div", { className: "items", role: "group" }, add),
    read: () => (items.size === 0 ? undefined : limit === 1 ? values() : `[${values()}]`),
  };
}

/**
 * @param {Schema} schema
 * @param {Schema} root
 * @param {boolean} [isRoot]
 * @returns {Field}
 */
function createObjectField(schema, root, isRoot = false) {
  const node = createElement("div", { className: isRoot ? "fields" : "fields nested", role: "group" });
  const readers = Object.entries(schema.properties ?? {}).map(([name, unresolved]) => {
    const member = resolveSchema(unresolved, root);
    const required = Boolean(schema.required?.includes(name));
    const onDemand = member.type === "object" && member.properties && !(required && isRoot);
    const field = onDemand ? createListField(member, root, 1) : createControl(member, root);
    const notes = Object.entries(keywordLabels).flatMap(([key, keywordLabel]) => (key in member ? [`${keywordLabel} ${formatValue(member[key])}`.trim()] : []));
    field.node.id = `field-${++lastID}`;
    field.node.ariaLabel = name;
    const description = createElement("small", { id: `about-${lastID}` }, member.description);
    field.node.setAttribute("aria-describedby", description.id);
    const label = createElement("label", { htmlFor: field.node.id }, createElement("code", "", name), createElement("span", "", [member.type, ...notes].join(" · ")));
    node.append(createElement("div", "field", label, description, field.node));
    if (required) label.append(createElement("em", "", "required"));
    return () => {
      const value = field.read() ?? (required && member.type === "array" ? "[]" : undefined);
      return value === undefined ? [] : [`${JSON.stringify(name)}:${value}`];
    };
  });
  return { node, read: () => `{${readers.flatMap((read) => read()).join(",")}}` };
}

/**
 * Returns the fields of a tool's arguments.
 * @param {Schema} root
 */
export function createForm(root) {
  const fields = createObjectField(resolveSchema(root, root), root, true);
  if (!fields.node.hasChildNodes()) setChildren(fields.node, createElement("p", "muted", "This tool names no parameters."));
  return fields;
}
