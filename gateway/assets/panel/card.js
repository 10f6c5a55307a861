// The approval card: what would run, exactly, and the person's two answers.

import { button, element, sentence } from "./dom.js";
import { indent, reveal } from "./exact.js";

/** @import { Card } from "./types.js" */

/** @type {Record<string, string>} */
const STATUS = {
  pending: "Needs your approval",
  running: "Running",
  approved: "Approved and done",
  skipped: "Skipped: nothing ran",
  expired: "Expired: nothing ran",
  refused: "Refused: nothing ran",
  errored: "Approved, but it failed",
  unknown: "Outcome unknown: check before you try again",
};

export class CardView {
  #card;
  #decide;
  #status = element("p", { class: "status" });
  #preview;
  #ending = element("div", { class: "ending" });
  node;

  /**
   * @param {Card} card
   * @param {(approved: boolean) => void} decide
   */
  constructor(card, decide) {
    this.#card = card;
    this.#decide = decide;
    const json = element("pre", { dir: "ltr" }, ...visibly(indent(card.argumentsJson ?? "{}")));
    const summary = element("summary", {}, "Preview ", element("code", {}, ...visibly(card.tool)));
    this.#preview = element("details", {}, summary, json);
    const title = element("h3", {}, ...visibly(card.title));
    const words = card.summary ? [element("p", {}, ...visibly(card.summary))] : [];
    const effects = card.effects
      ? [element("ul", {}, ...card.effects.map((effect) => element("li", {}, ...visibly(effect))))]
      : [];
    const attributes = { class: "card", role: "group", "aria-label": card.title, tabindex: -1 };
    this.node = element("div", attributes, this.#status, title, ...words, ...effects, this.#preview, this.#ending);
    this.show(card);
  }

  /** @param {Card} card */
  show(card) {
    this.#card = card;
    this.#showStatus(card.status);
    this.#preview.toggleAttribute("open", card.status === "pending");
    if (card.status !== "pending") return this.#ending.replaceChildren(card.message ? sentence(card.message) : "");
    const until =
      card.expiresAt &&
      new Date(card.expiresAt).toLocaleString([], { weekday: "short", hour: "numeric", minute: "2-digit" });
    this.#ending.replaceChildren(
      button("Approve", () => this.#answer(true), "primary"),
      button("Skip", () => this.#answer(false)),
      element("small", {}, until ? `Expires ${until}` : ""),
    );
  }

  /** After a run, a card whose decision was not carried out is open again. */
  settle() {
    this.#showStatus(this.#card.status);
  }

  /** @param {boolean} approved */
  #answer(approved) {
    // Its buttons are about to go, and would take the keyboard's place with them.
    this.node.focus({ preventScroll: true });
    if (approved) this.#showStatus("running");
    this.#decide(approved);
  }

  /** @param {string} status */
  #showStatus(status) {
    this.node.dataset.state = status;
    this.#status.replaceChildren(element("span", { class: "icon", "aria-hidden": "true" }), STATUS[status] ?? status);
  }
}

/** @param {string} text */
function visibly(text) {
  return reveal(text).map((part, place) =>
    place % 2 ? element("mark", { title: "Invisible characters" }, part) : part,
  );
}
