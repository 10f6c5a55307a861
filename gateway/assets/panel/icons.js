// The panel's icons, each one path on a grid of 24.

import { button, shape } from "./dom.js";

const CIRCLE = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0";
const PATHS = {
  spark: "M12 3c.7 5.3 3.7 8.3 9 9-5.3.7-8.3 3.7-9 9-.7-5.3-3.7-8.3-9-9 5.3-.7 8.3-3.7 9-9z",
  plus: "M12 5v14M5 12h14",
  chats: "M3.5 12a8.5 8.5 0 1 0 2.6-6.1L3.5 8.5M3.5 4v4.5H8M12 8v4.5l3 1.5",
  collapse: "M6 7l5 5-5 5M13 7l5 5-5 5",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M8 8h8v8H8z",
  copy: "M11 9h7q2 0 2 2v7q0 2-2 2h-7q-2 0-2-2v-7q0-2 2-2M5 15q-1-.5-1-2V6q0-2 2-2h7q1.5 0 2 1",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  page: "M6 3h8l5 5v13H6zM14 3v5h5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M7 7l10 10M17 7L7 17",
  alert: `${CIRCLE}M12 7.5v5.5M12 16.5v.01`,
  clock: `${CIRCLE}M12 7v5l3 2`,
  minus: `${CIRCLE}M8 12h8`,
  arrow: "M5 12h14M13 6l6 6-6 6",
  spinner: "M21 12a9 9 0 1 1-9-9",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const attributes = { class: `icon ${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" };
  return shape("svg", attributes, shape("path", { d: PATHS[name] }));
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} action
 */
export function iconButton(name, label, action, className = "") {
  const node = button(icon(name), action, `icon-button ${className}`);
  node.ariaLabel = node.title = label;
  return node;
}
