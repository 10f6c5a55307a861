// One answer of the model's, as it arrives, with buttons that copy it and its code.

import { element } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { parse } from "./markdown.js";

/** @import { Piece } from "./types.js" */

const COPIED_MS = 2000;

export class AnswerView {
  #text = "";
  #isDrawn = true;
  #body = element("div", { class: "answer" });
  #mark = element("span", { class: "tag" });
  #tools = element("div", { class: "tools" }, this.#mark, copyButton("Copy answer", () => this.#text));
  node = element("div", { class: "reply" }, this.#body, this.#tools);

  /** @param {string} words */
  add(words) {
    this.#text += words;
    if (!this.#isDrawn) return;
    this.#isDrawn = false;
    requestAnimationFrame(() => this.draw());
  }

  /**
   * @param {string} text all of it, as it is stored
   * @param {boolean} isUnfinished
   */
  show(text, isUnfinished) {
    this.mark(isUnfinished);
    if (text === this.#text) return;
    this.#text = text;
    this.draw();
  }

  /** @param {boolean} isUnfinished */
  mark(isUnfinished) {
    this.#mark.textContent = isUnfinished ? "Unfinished" : "";
  }

  draw() {
    this.#isDrawn = true;
    this.#body.replaceChildren(...parse(this.#text).map(toNode));
  }
}

/**
 * @param {Piece} piece
 * @returns {Node | string}
 */
function toNode(piece) {
  if (typeof piece === "string") return piece;
  const { tag, href, start } = piece;
  const node = element(tag, href ? { href, target: "_blank", rel: "noopener noreferrer", dir: "ltr" } : {});
  if (start !== undefined) node.setAttribute("start", String(start));
  // A wide table scrolls, which a keyboard can only do to what has the focus.
  if (tag === "table") node.tabIndex = 0;
  for (const child of piece.children) node.append(toNode(child));
  if (tag !== "pre") return node;
  return element("div", { class: "code" }, node, copyButton("Copy code", () => node.textContent ?? ""));
}

/**
 * @param {string} label
 * @param {() => string} text
 */
function copyButton(label, text) {
  const said = element("span", { role: "status" });
  const control = iconButton("copy", label, async () => {
    const isCopied = await copy(text(), control);
    said.textContent = isCopied ? "Copied" : "Your browser does not allow copying";
    control.replaceChildren(icon(isCopied ? "check" : "cross"));
    setTimeout(() => {
      said.textContent = "";
      control.replaceChildren(icon("copy"));
    }, COPIED_MS);
  });
  return element("span", { class: "copier" }, control, said);
}

/**
 * @param {string} text
 * @param {HTMLElement} control keeps the focus
 */
async function copy(text, control) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page served over plain HTTP has only the older way.
    const holder = Object.assign(document.createElement("textarea"), { value: text, className: "unseen" });
    control.after(holder);
    holder.select();
    const isCopied = document.execCommand("copy");
    holder.remove();
    control.focus();
    return isCopied;
  }
}
