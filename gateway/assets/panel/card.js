// The approval card: what would run, exactly, and the person's two answers.

import { button, element, sentence } from "./dom.js";
import { indent, reveal } from "./exact.js";

/** @import { Card } from "./types.js" */

/** @type {Record<string, string>} */
const STATUS = {
  pending: "Needs your approval",
  waiting: "Waiting for others to approve",
  running: "Running",
  approved: "Approved and done",
  sent: "Approved and sent",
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
  #elsewhere = element("p", { class: "elsewhere" });
  /** @type {boolean | undefined} the last answer given on this card */
  #approved;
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
    this.#preview = element("details", {}, summary, json, ...details(card));
    const title = element("h3", {}, ...visibly(card.title));
    const words = card.summary ? [element("p", {}, ...visibly(card.summary))] : [];
    const effects = card.effects
      ? [element("ul", {}, ...card.effects.map((effect) => element("li", {}, ...visibly(effect))))]
      : [];
    const attributes = { class: "card", role: "group", "aria-label": card.title, tabindex: -1 };
    const about = [title, ...words, ...effects, ...target(card), ...needs(card)];
    this.node = element("div", attributes, this.#status, this.#elsewhere, ...about, this.#preview, this.#ending);
    this.show(card);
  }

  get status() {
    return this.#card.status;
  }

  /** @param {Card} card */
  show(card) {
    if (this.status === "pending") {
      this.#elsewhere.textContent = asksAGroup(card) ? "" : decidedElsewhere(card.status, this.#approved);
    }
    this.#card = card;
    this.#showStatus(stateOf(card));
    this.#preview.toggleAttribute("open", card.status === "pending");
    if (card.status !== "pending") {
      const lines = card.message ? [card.message] : (card.notes ?? []);
      return this.#ending.replaceChildren(...lines.map((line) => element("p", {}, sentence(line))));
    }
    const until =
      card.expiresAt &&
      new Date(card.expiresAt).toLocaleString([], { weekday: "short", hour: "numeric", minute: "2-digit" });
    this.#elsewhere.textContent = lastRun(card);
    this.#ending.replaceChildren(
      ...(stateOf(card) === "pending" ? [button("Approve", () => this.#answer(true), "primary")] : []),
      button("Skip", () => this.#answer(false)),
      element("small", {}, until ? `Expires ${until}` : ""),
    );
  }

  /** After a run, a card whose decision was not carried out is open again. */
  settle() {
    this.#showStatus(stateOf(this.#card));
  }

  /** @param {boolean} approved */
  #answer(approved) {
    // Move the focus to the card, because the focused button is about to be removed.
    this.node.focus({ preventScroll: true });
    this.#approved = approved;
    if (approved) this.#showStatus("running");
    this.#decide(approved);
  }

  /** @param {string} status */
  #showStatus(status) {
    this.node.dataset.state = status;
    this.#status.replaceChildren(element("span", { class: "icon", "aria-hidden": "true" }), STATUS[status] ?? status);
  }
}

/**
 * A note may say that the app has only accepted the call, or done a part of it, and a list of cards has no notes. So a
 * call is shown as done only with a result that has none.
 * @param {Card} card
 */
function stateOf(card) {
  if (card.status === "pending" && asksAGroup(card) && !card.canApprove) return "waiting";
  return card.status === "approved" && (card.notes || !("result" in card)) ? "sent" : card.status;
}

/** @param {Card} card */
function asksAGroup({ asks = [] }) {
  return asks.some((ask) => ask.approvers);
}

/**
 * The object that the call acts on, and what it changes there.
 * @param {Card} card
 */
function target({ target, targetLines = [] }) {
  if (!target) return [];
  const href = target.link ?? "";
  const link = /^https?:/.test(href) && { href, target: "_blank", rel: "noreferrer" };
  const name = element(link ? "a" : "span", link || {}, ...visibly(target.name));
  const node = element("div", { class: "target" }, element("strong", {}, name, target.new ? " (new)" : ""));
  for (const line of targetLines) {
    node.append(element(line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "samp", {}, ...visibly(line)));
  }
  return [node];
}

/**
 * Whose approval it takes and why, unless that is only the person's, for no stated reason.
 * @param {Card} card
 */
function needs({ asks = [] }) {
  const lines = asks.map(({ approvers, count, because = "" }) =>
    approvers ? `Needs ${count} of ${approvers}. ${because}` : because,
  );
  return lines.filter(Boolean).map((line) => element("p", {}, ...visibly(line)));
}

/**
 * The tool's description, the request, and any dry run.
 * @param {Card} card
 */
function details({ description, app, request, dryRunJson }) {
  const texts = [
    description,
    request && `Request to ${app}: ${request.method} ${request.url} ${request.body ?? ""}`,
    dryRunJson && `The app's dry run: ${indent(dryRunJson)}`,
  ];
  return texts.flatMap((text) => (text ? [element("p", { class: "detail" }, ...visibly(text))] : []));
}

/**
 * Says that the card was decided elsewhere, or nothing if its own buttons decided it.
 * @param {string} status
 * @param {boolean | undefined} approved
 */
function decidedElsewhere(status, approved) {
  const wasApproved = status !== "skipped";
  if (status === "pending" || status === "expired" || approved === wasApproved) return "";
  const decided = `It had already been ${wasApproved ? "approved" : "skipped"} elsewhere`;
  return approved === undefined ? `${decided}.` : `${decided}, so ${approved ? "Approve" : "Skip"} changed nothing.`;
}

/**
 * Says when an equal call last ran, or nothing if none has.
 * @param {Card} card
 */
function lastRun({ lastRanAt, lastRunStatus = "" }) {
  if (!lastRanAt) return "";
  const time = new Date(lastRanAt).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  if (lastRunStatus === "errored") return `An equal call was last tried on ${time}, and failed.`;
  const doubt = ["running", "unknown"].includes(lastRunStatus) ? ", and its outcome is not known" : "";
  return `An equal call last ran on ${time}${doubt}. Approving sends it again.`;
}

/** @param {string} text */
function visibly(text) {
  return reveal(text).map((part, index) =>
    index % 2 ? element("mark", { title: "Invisible characters" }, part) : part,
  );
}
