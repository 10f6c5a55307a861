// Builds DOM nodes. A string is always added as text, so nothing in the panel parses HTML.

import { reveal } from "./exact.js";
import { asSentence } from "./words.js";

/**
 * @template {Element} T
 * @param {T} node
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) node.append(child);
  return node;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function shape(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Node | string} label
 * @param {() => unknown} action
 */
export function button(label, action, className = "") {
  const node = fill(document.createElement("button"), { type: "button", class: className }, [label]);
  // The second half of a double click may land on a button that has just moved there, such as Stop after Send.
  node.addEventListener("click", (event) => event.detail < 2 && action());
  // So may a key that is held down, once the focus has moved.
  node.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  return node;
}

/**
 * @param {string} clause may have code between backticks
 */
export function sentence(clause) {
  const [text, page] = withoutPage(asSentence(clause));
  const pieces = text.split(/`([^`]+)`/).map(visibly);
  const parts = pieces.flatMap((piece, index) => (index % 2 ? [element("code", {}, ...piece)] : piece));
  return fill(document.createElement("span"), {}, page ? [...parts, page, "."] : parts);
}

/**
 * A refusal may end with the address of the console's page that mends it. No other address becomes a link.
 * @param {string} text
 * @returns {[string, HTMLElement?]}
 */
function withoutPage(text) {
  const [, start = "", name = "", query = ""] = /^(.* )at \S*\/console\/([a-z]+)(\?\S*)?\.$/s.exec(text) ?? [];
  if (!name) return [text];
  const link = { href: new URL(`/console/${name}${query}`, import.meta.url).href, target: "_blank", rel: "noreferrer" };
  const title = name.replace(/^./, (first) => first.toUpperCase());
  return [`${start}from `, element("a", link, `the console's ${title} page`)];
}

/**
 * Text with its invisible characters marked.
 * @param {string} text
 */
export function visibly(text) {
  return reveal(text).map((part, index) =>
    index % 2 ? element("mark", { title: "Invisible characters" }, part) : part,
  );
}
