// The approval card: what would run, exactly, and the person's two answers. Once it has ended, what happened.

import { cautionOf, rememberChoice } from "./caution.js";
import { button, element, sentence, visibly } from "./dom.js";
import { indent } from "./exact.js";
import { icon } from "./icons.js";
import { appAnswer, disclosure, exactly, facts, failedItems, itemsAndNotes, signOf } from "./outcome.js";
import { plain } from "./words.js";

/** @import { Card, Decision, Surroundings } from "./types.js" */

/** @type {Record<string, string>} */
const STATUS = {
  pending: "Needs your approval",
  waiting: "Waiting for others to approve",
  blocked: "Cannot run now",
  running: "Running",
  approved: "Approved and done",
  sent: "Approved and sent",
  skipped: "Skipped: nothing ran",
  expired: "Expired: nothing ran",
  refused: "Refused: nothing ran",
  errored: "Approved, but it failed",
  unknown: "Outcome unknown: check before you try again",
};
const OPEN = ["pending", "waiting", "blocked"];
const UNSAVED = "Your unsaved changes on this page are not part of this. To include them, save first and ask again.";

export class CardView {
  #card;
  #decide;
  /** @type {Surroundings} */
  #around = { isBusy: false, isUnsaved: false, now: 0 };
  /** @type {boolean | undefined} the answer that is on its way */
  #answer;
  #elsewhere = "";
  /** What it was last drawn from. It is not drawn again without a change, which would lose the focus. */
  #drawn = "";
  /** @type {HTMLButtonElement[]} */
  #buttons = [];
  /** It outlives a drawing, so that the person's choice does. */
  #remember = Object.assign(document.createElement("input"), { type: "checkbox" });
  node;

  /**
   * @param {Card} card
   * @param {(decision: Decision) => void} decide
   */
  constructor(card, decide) {
    this.#card = card;
    this.#decide = decide;
    const attributes = { class: "card", role: "group", "aria-label": card.title, tabindex: -1 };
    this.node = element("div", { ...attributes, "data-effect": card.effect ?? "" });
    this.show(card);
  }

  get status() {
    return this.#card.status;
  }

  /** Whether it waits for this person's approval. */
  get isWaiting() {
    return this.#state === "pending";
  }

  /** @param {Card} card */
  show(card) {
    if (this.status === "pending" && !asksAGroup(card)) this.#elsewhere = decidedElsewhere(card.status, this.#answer);
    if (card.status !== "pending") this.#answer = undefined;
    if (JSON.stringify(card) !== JSON.stringify(this.#card)) this.#drawn = "";
    this.#card = card;
    this.update(this.#around);
  }

  /** @param {Surroundings} around */
  update(around) {
    // After a run, a card whose decision was not carried out is open again.
    if (this.#around.isBusy && !around.isBusy) this.#answer = undefined;
    this.#around = around;
    const state = this.#state;
    const isUnsaved = around.isUnsaved && state === "pending";
    if (this.#drawn !== `${state} ${isUnsaved}`) this.#draw(state, isUnsaved);
    this.#drawn = `${state} ${isUnsaved}`;
    for (const control of [...this.#buttons, this.#remember]) control.disabled = around.isBusy;
  }

  /**
   * A note may say that the app has only accepted the call, or done a part of it. So a call is shown as done only with
   * a result that has none.
   */
  get #state() {
    const card = this.#card;
    if (card.status === "approved") {
      return failedItems(card) ? "partial" : card.notes || !("result" in card) ? "sent" : "approved";
    }
    if (card.status !== "pending") return card.status;
    if (this.#answer) return "running";
    if (this.#around.now >= Date.parse(card.expiresAt ?? "")) return "expired";
    if (card.obstacle) return "blocked";
    return asksAGroup(card) && !card.canApprove ? "waiting" : "pending";
  }

  /**
   * @param {string} state
   * @param {boolean} isUnsaved
   */
  #draw(state, isUnsaved) {
    const card = this.#card;
    const isOpen = OPEN.includes(state);
    const words = state === "partial" ? `Approved, but ${failedItems(card)}` : (STATUS[state] ?? state);
    const status = element("p", { class: "status" }, signOf(state), words);
    if (isOpen && card.effect === "delete") status.append(element("span", { class: "tag" }, icon("trash"), "Deletes"));
    const warnings = [
      this.#elsewhere,
      state === "blocked" && plain(card.obstacle?.message ?? ""),
      isOpen && card.dryRunFailures,
      state === "pending" && lastRun(card),
      isUnsaved && UNSAVED,
    ];
    this.#buttons = isOpen ? [button("Skip", () => this.#press(false))] : [];
    if (state === "pending") {
      this.#buttons.unshift(button(isUnsaved ? "Approve anyway" : "Approve", () => this.#press(true), "primary"));
    }
    const choice = state === "pending" && card.caution?.canRemember && rememberChoice(card.caution, this.#remember);
    const ending = isOpen ? [...this.#buttons, expiry(card)] : endingOf(card, state);
    const [about, details] = isOpen || state === "running" ? proposal(card) : record(card, state);
    if (this.node.matches(":focus-within")) this.node.focus({ preventScroll: true });
    this.node.dataset.state = state;
    this.node.replaceChildren(
      status,
      element("h3", {}, ...visibly(card.title)),
      ...lines("p", [card.summary]),
      ...(isOpen && card.caution ? [cautionOf(card.caution)] : []),
      ...about,
      ...(isOpen ? [disclosure("Details", ...details)] : []),
      ...warnings.flatMap((text) => (text ? [element("p", { class: "warning" }, sentence(text))] : [])),
      ...(choice ? [choice] : []),
      element("div", { class: "ending" }, ...ending),
      ...(isOpen ? [] : [disclosure("Details", ...details)]),
    );
  }

  /** @param {boolean} approved */
  #press(approved) {
    // The focused button is about to be disabled.
    this.node.focus({ preventScroll: true });
    this.#answer = approved;
    const remember = approved && this.#remember.isConnected && this.#remember.checked;
    this.#decide(remember ? { approved, remember } : { approved });
  }
}

/**
 * All that the call would do, and then its details.
 * @param {Card} card
 */
function proposal(card) {
  const needs = (card.asks ?? []).map(({ approvers, count, because = "" }) =>
    approvers ? `Needs ${count} of ${approvers}. ${because}` : because,
  );
  const files = (card.files ?? []).map(
    ({ name, mediaType, size }) => `File: ${name} (${mediaType}, ${size.toLocaleString()} bytes)`,
  );
  const words = lines("p", [...files, ...needs]);
  return [[...effects(card), ...target(card, true), ...words, argumentsOf(card)], technical(card)];
}

/**
 * What an ended call did, and then its details. Its effects are named only if they have come about.
 * @param {Card} card
 * @param {string} state
 */
function record(card, state) {
  const isDone = state === "approved";
  const hasChanges = isDone && Boolean(card.target?.changes?.length);
  const did = !isDone || hasChanges ? [] : card.effects ? effects(card) : facts(card.argumentsJson ?? "");
  const isGone = isDone && card.effect === "delete";
  const answer = card.resultText ? [appAnswer(card.resultText)] : [];
  return [[...did, ...target(card, hasChanges, !isGone)], [argumentsOf(card), ...answer, ...technical(card)]];
}

/**
 * @param {Card} card
 * @param {string} state
 */
function endingOf(card, state) {
  if (state === "expired") return [element("p", { class: "note" }, "Ask again if you still want this.")];
  return card.message ? [element("p", {}, sentence(plain(card.message)))] : itemsAndNotes(card);
}

/** @param {Card} card */
function effects({ effects }) {
  return effects ? [element("ul", { class: "effects" }, ...lines("li", effects))] : [];
}

/** @param {Card} card */
function argumentsOf({ tool, argumentsJson = "{}" }) {
  return exactly(`Arguments of ${tool}`, argumentsJson);
}

/**
 * The object that the call acts on.
 * @param {Card} card
 * @param {boolean} withLines whether to show what it changes there
 */
function target({ target, targetLines = [] }, withLines, isLinked = true) {
  if (!target) return [];
  const href = target.link ?? "";
  const link = isLinked && /^https?:/.test(href) && { href, target: "_blank", rel: "noreferrer" };
  const name = element(link ? "a" : "span", link || {}, ...visibly(target.name));
  const node = element("div", { class: "target" });
  node.append(element("p", { class: "name" }, name, target.new ? " (new)" : ""));
  for (const line of withLines ? targetLines : []) {
    node.append(element(line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "samp", {}, ...visibly(line)));
  }
  return [node];
}

/**
 * The tool's description, the request, and any dry run.
 * @param {Card} card
 */
function technical({ description, app, request, dryRunJson }) {
  return lines("p", [
    description,
    request && `Request to ${app}: ${request.method} ${request.url} ${request.body ?? ""}`,
    dryRunJson && `The app's dry run: ${indent(dryRunJson)}`,
  ]);
}

/**
 * @param {string} tag
 * @param {(string | undefined)[]} texts
 */
function lines(tag, texts) {
  return texts.flatMap((text) => (text ? [element(tag, {}, ...visibly(text))] : []));
}

/** @param {Card} card */
function expiry({ expiresAt }) {
  const time = new Date(expiresAt ?? 0).toLocaleString([], { weekday: "short", hour: "numeric", minute: "2-digit" });
  return element("small", {}, expiresAt ? `Expires ${time}` : "");
}

/** @param {Card} card */
function asksAGroup({ asks = [] }) {
  return asks.some((ask) => ask.approvers);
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
