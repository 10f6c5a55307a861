// What a change did, drawn the same for one that was approved and for one that ran without asking.

import { element, sentence, visibly } from "./dom.js";
import { indent, members } from "./exact.js";
import { icon } from "./icons.js";
import { plain } from "./words.js";

/** @import { IconName } from "./icons.js" */
/** @import { Item } from "./types.js" */

const SHOWN_ITEMS = 8;
const SHOWN_FACTS = 6;
const FACT_CHARACTERS = 140;
const COUNT = /^(?:The app reports that )?(\d+ of (\d+)) items? failed/m;

/** @type {Record<string, IconName>} by state. Any other is a fault. */
const SIGNS = {
  running: "spinner",
  done: "check",
  approved: "check",
  sent: "arrow",
  pending: "clock",
  waiting: "clock",
  skipped: "minus",
  expired: "minus",
};

/** @param {string} state */
export function signOf(state) {
  return icon(SIGNS[state] ?? "alert");
}

/**
 * @param {string} words what went wrong
 * @param {HTMLElement[]} remedies
 */
export function problem(words, ...remedies) {
  return element("div", { class: "notice" }, icon("alert"), sentence(words), ...remedies);
}

/**
 * Says how many items failed, or nothing if none did. A long list is cut, so the count in a note comes first.
 * @param {{ items?: Item[], notes?: string[] }} result
 */
export function failedItems({ items = [], notes = [] }) {
  const noted = COUNT.exec(notes.join("\n"))?.[1];
  if (noted) return `${noted} failed`;
  const failed = items.filter((item) => item.failed).length;
  return failed ? `${failed} of ${items.length} failed` : "";
}

/**
 * Each item's result, the failures first, and then the result's notes.
 * @param {{ items?: Item[], notes?: string[] }} result
 */
export function itemsAndNotes({ items = [], notes = [] }) {
  const rows = items.toSorted((a, b) => Number(b.failed) - Number(a.failed)).map(itemRow);
  const list = (/** @type {Node[]} */ part) => element("ul", { class: "items" }, ...part);
  const rest = rows.splice(SHOWN_ITEMS);
  // The list says more than a note that only counts its failures.
  const others = notes.filter((note) => COUNT.exec(note)?.[2] !== String(items.length)).map(plain);
  return [
    ...(rows.length ? [list(rows)] : []),
    ...(rest.length ? [disclosure(`${rest.length} more`, list(rest))] : []),
    ...others.flatMap((note) => (note ? [element("p", { class: "note" }, sentence(note))] : [])),
  ];
}

/**
 * The first arguments, each cut to a line or two.
 * @param {string} json
 * @param {string} [shown] a value that is already shown
 */
export function facts(json, shown) {
  const rows = members(json)
    .filter(([, value]) => value !== shown)
    .slice(0, SHOWN_FACTS)
    .flatMap(([name, value]) => {
      const line = [...value.replace(/[ \n]+/g, " ")];
      const start = line.slice(0, FACT_CHARACTERS).join("") + (line.length > FACT_CHARACTERS ? "…" : "");
      return [element("dt", {}, ...visibly(name.replaceAll("_", " "))), element("dd", {}, ...visibly(start))];
    });
  return rows.length ? [element("dl", { class: "facts" }, ...rows)] : [];
}

/**
 * @param {string} label
 * @param {string} json
 */
export function exactly(label, json) {
  return labelled(label, indent(json));
}

/** @param {string} text JSON, or else the app's text or the gate's words for an answer without a body */
export function appAnswer(text) {
  return labelled("The app's answer", /^[{[]/.test(text) ? indent(text) : plain(text));
}

/**
 * @param {string} label
 * @param {string} text
 */
function labelled(label, text) {
  const parts = [element("small", {}, ...visibly(label)), element("pre", { dir: "ltr" }, ...visibly(text))];
  return element("div", { class: "exact" }, ...parts);
}

/**
 * @param {string} label
 * @param {Node[]} parts
 */
export function disclosure(label, ...parts) {
  return element("details", {}, element("summary", {}, label), ...parts);
}

/** @param {Item} item */
function itemRow({ name, failed, message }) {
  const words = element("span", {}, element("span", { class: "unseen" }, failed ? "Failed: " : "Done: "));
  words.append(...visibly(/^\d+$/.test(name) ? `#${name}` : name));
  if (message) words.append(element("small", {}, sentence(message)));
  return element("li", { "data-state": failed ? "failed" : "done" }, icon(failed ? "cross" : "check"), words);
}
