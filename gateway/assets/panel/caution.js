// The part of a card that says why untrusted text made its call wait, and offers to remember where it goes.

import { element, visibly } from "./dom.js";
import { spell } from "./exact.js";

/** @import { Caution, Destination } from "./types.js" */

const MOST_NAMED = 6;
const MORE = "It has more destinations than are listed here. Read the arguments below.";

/** @param {Caution} caution */
export function cautionOf({ because, destinations, hasMoreDestinations }) {
  return element(
    "div",
    { class: "warning caution" },
    element("h4", {}, "Check that this is what you asked for"),
    element("p", {}, ...visibly(because)),
    ...(destinations.length ? [element("ul", {}, ...destinations.map(newDestination))] : []),
    ...(hasMoreDestinations ? [element("p", {}, element("strong", {}, MORE))] : []),
  );
}

/**
 * @param {Caution} caution
 * @param {HTMLInputElement} box
 */
export function rememberChoice({ destinations }, box) {
  const count = destinations.filter(({ isTooLong }) => !isTooLong).length;
  const words = count === 1 ? "Remember this destination" : `Remember these ${count} destinations`;
  const page = { href: new URL("/console/destinations", import.meta.url).href, target: "_blank", rel: "noreferrer" };
  const hint = "What you remember is no longer a reason to ask, in any chat or client. You can forget it in ";
  return element(
    "div",
    { class: "remember" },
    element("label", {}, box, words),
    element("p", { class: "note" }, hint, element("a", page, "the console"), "."),
  );
}

/**
 * An attacker may have chosen it, so it is never a link.
 * @param {Destination} destination
 */
function newDestination({ argument, value, isLink, isTooLong }) {
  // The gate's own mark of a cut would be pointed out as a look-alike.
  const isCut = isTooLong && value.endsWith("…");
  const parts = spell(isCut ? value.slice(0, -1) : value);
  const shown = parts.map(({ kind, text }) => (kind === "plain" ? text : element("mark", { class: kind }, text)));
  const node = element("li");
  node.append(element("small", {}, `New ${isLink ? "link" : "destination"} in “`, ...visibly(argument), "”"));
  node.append(element("code", { class: "destination" }, ...shown));
  const foreign = new Set(parts.filter(({ kind }) => kind === "foreign").map(({ text }) => text));
  if (foreign.size) node.append(lookAlike([...foreign]));
  const cut = isCut ? "This is only its start. " : "";
  if (isTooLong) node.append(element("small", {}, `${cut}It is too long to be remembered.`));
  return node;
}

/** @param {string[]} characters */
function lookAlike(characters) {
  const points = characters.slice(0, MOST_NAMED).map((character) => character.codePointAt(0) ?? 0);
  const named = points.map((point) => `U+${point.toString(16).toUpperCase().padStart(4, "0")}`).join(", ");
  const words = ` The marked characters are not ASCII: ${named}${characters.length > MOST_NAMED ? " and others" : ""}.`;
  return element("p", { class: "look-alike" }, element("strong", {}, "It may imitate another address."), words);
}
