// Draws a chat. A live run and a stored transcript go through the same methods, which add nothing twice.

import { AnswerView } from "./answer.js";
import { CardView } from "./card.js";
import { button, element } from "./dom.js";
import { icon } from "./icons.js";
import { problem } from "./outcome.js";
import { Scroller } from "./scroller.js";
import { StepView } from "./step.js";
import { ofFailure } from "./words.js";

/** @import { CallMetadata, Card, Change, Failure, Message, Result, RunEvent } from "./types.js" */
/** @import { Requests, Surroundings, Transcript } from "./types.js" */

/** Asking again would fail in the same way. */
const FINAL = ["model_declined", "model_context_full", "chat_full"];
const OPENERS = ["What can you do here?", "Summarise this page"];

export class Conversation {
  #requests;
  #entries = element("div", { class: "entries" });
  /** Where new entries go: to the end, or under the card that they answer. */
  #place = this.#entries;
  #working = element("p", { class: "working", hidden: "" }, icon("spark"), "Working…");
  #unfinished = element("div");
  #chips = element("div", { class: "chips", role: "group", "aria-label": "Suggestions" });
  /** @type {Element[]} those that the latest question took away, in case it is not taken itself */
  #earlierChips = [];
  /** Stands right after `#place`. */
  #tail = element("div", { class: "tail" }, this.#working, this.#unfinished, this.#chips);
  #content = element("div", { class: "content" }, this.#entries, this.#tail);
  node = element("div", { class: "log", role: "log", "aria-label": "Conversation", tabindex: 0 }, this.#content);
  #scroller = new Scroller(this.node, this.#content, this.#tail);
  /** @type {Map<string, HTMLElement>} */
  #questions = new Map();
  /** @type {Map<string, AnswerView>} */
  #answers = new Map();
  /** @type {Map<string, StepView>} */
  #steps = new Map();
  /** @type {Map<string, { view: CardView, replies: HTMLElement }>} */
  #cards = new Map();
  /** @type {AnswerView | undefined} the one whose words are arriving */
  #arriving;
  #shownFailure = "";
  #jumps = 0;
  /** @type {Change[]} since the person's last message */
  changes = [];

  /** @param {Requests} requests */
  constructor(requests) {
    this.#requests = requests;
    const hint = "Ask about this page, or ask for a change. Anything risky waits for your approval.";
    const openers = element("div", { class: "chips" }, ...OPENERS.map((text) => this.#chip(text)));
    const words = [icon("spark"), element("h3", {}, "How can I help?"), element("p", {}, hint), openers];
    this.#entries.before(element("div", { class: "welcome" }, ...words));
  }

  get isEmpty() {
    return this.#questions.size === 0;
  }

  /** Whether a card may yet change without a run. */
  get hasOpenCards() {
    return [...this.#cards.values()].some(({ view }) => view.status === "pending" || view.status === "running");
  }

  /** Whether the app, and not the model, is being waited for. */
  get hasCallInFlight() {
    return this.#content.querySelector('[data-state="running"]') !== null;
  }

  get waitingCards() {
    return [...this.#cards.values()].map(({ view }) => view).filter((view) => view.isWaiting);
  }

  /** Goes to the next card that waits, and round again. */
  showWaitingCard() {
    const cards = this.waitingCards;
    const next = cards[this.#jumps++ % cards.length];
    next.node.focus({ preventScroll: true });
    this.#scroller.reveal(next.node);
  }

  /** @param {Surroundings} around */
  update(around) {
    const { isBusy } = around;
    if (this.node.ariaBusy !== String(isBusy)) this.node.ariaBusy = String(isBusy);
    for (const { view } of this.#cards.values()) view.update(around);
    this.#working.hidden = !isBusy || this.hasCallInFlight;
    this.#unfinished.hidden = this.#chips.hidden = isBusy;
  }

  /** Marks whatever a run has left without an end. */
  endRun() {
    this.#arriving?.mark(true);
    this.#arriving = undefined;
    for (const step of this.#steps.values()) step.giveUp();
  }

  /** @param {Transcript} transcript */
  show({ messages, cards, endings, unfinished }) {
    const cardOf = new Map(cards.map((card) => [card.toolCallId, card]));
    /** @type {Map<number, string>} */
    const endingAt = new Map(endings.map(({ position, actionId }) => [position, actionId]));
    let place = this.#entries;
    for (const [position, message] of [...messages, undefined].entries()) {
      place = this.#cards.get(endingAt.get(position) ?? "")?.replies ?? place;
      if (message?.role === "user") place = this.#entries;
      this.#place = place;
      if (message) this.#showMessage(message);
      const card = message?.role === "tool" && cardOf.get(message.toolCallId);
      if (card) this.#showCard(card);
    }
    this.#moveTo(place);
    this.showUnfinished(unfinished);
  }

  /** @param {RunEvent} event */
  apply(event) {
    if (event.type === "TEXT_MESSAGE_CONTENT") {
      this.#arriving = this.#answer(event.messageId);
      this.#arriving.add(event.delta);
    } else if (event.type === "TEXT_MESSAGE_END") {
      this.#arriving?.draw();
    } else if (event.type === "TOOL_CALL_START") {
      this.#arriving = undefined;
      this.#step(event.toolCallId, event.toolCallName, event.metadata);
    } else if (event.type === "TOOL_CALL_ARGS") {
      const step = this.#steps.get(event.toolCallId);
      if (step) step.argumentsJson += event.delta;
    } else if (event.type === "TOOL_CALL_RESULT") {
      this.#endStep(event);
    } else if (event.type === "CUSTOM" && event.name === "toolgate.card") {
      this.#showCard(event.value);
    } else if (event.type === "RUN_FINISHED") {
      this.#arriving = undefined;
    }
  }

  /**
   * @param {string} id
   * @param {string} text
   */
  addQuestion(id, text) {
    this.#moveTo(this.#entries);
    this.#scroller.follows = true;
    this.#earlierChips = [...this.#chips.children];
    this.#showQuestion(id, text);
  }

  /** @param {string} id */
  hasQuestion(id) {
    return this.#questions.has(id);
  }

  /** @param {string} id */
  removeQuestion(id) {
    this.#questions.get(id)?.remove();
    this.#questions.delete(id);
    this.#chips.replaceChildren(...this.#earlierChips);
  }

  /**
   * Has the next entries appear under a card.
   * @param {string} actionId
   */
  replyTo(actionId) {
    this.#moveTo(this.#cards.get(actionId)?.replies ?? this.#entries);
    this.#scroller.follows = true;
    this.#scroller.mustBeRead = undefined;
  }

  /** @param {Failure | undefined} failure */
  showUnfinished(failure) {
    if (this.#shownFailure === (failure?.code ?? "")) return;
    this.#shownFailure = failure?.code ?? "";
    if (!failure) return this.#unfinished.replaceChildren();
    const remedies = FINAL.includes(failure.code) ? [] : [button("Try again", () => this.#requests.retry())];
    const notice = problem(ofFailure(failure.code, failure.message), ...remedies);
    notice.role = failure.code === "stopped" ? "status" : "alert";
    this.#unfinished.replaceChildren(notice);
  }

  /** @param {HTMLElement} place */
  #moveTo(place) {
    this.#place = place;
    if (place.nextSibling !== this.#tail) place.after(this.#tail);
  }

  /** @param {Message} message */
  #showMessage(message) {
    if (message.role === "user") return this.#showQuestion(message.id, message.content);
    if (message.role === "tool") return this.#endStep(message);
    if (this.#answers.get(message.id) === this.#arriving) this.#arriving = undefined;
    if (message.content.trim()) this.#answer(message.id).show(message.content, message.metadata.unfinished);
    for (const call of message.toolCalls) {
      this.#step(call.id, call.function.name, call.metadata).argumentsJson = call.function.arguments;
    }
  }

  /**
   * @param {string} id
   * @param {string} text
   */
  #showQuestion(id, text) {
    if (this.#questions.has(id)) return;
    const node = element("p", { class: "question" }, element("span", { class: "unseen" }, "You: "), text);
    this.#questions.set(id, node);
    this.#entries.append(node);
    this.#chips.replaceChildren();
    this.#scroller.mustBeRead = undefined;
    this.changes = [];
  }

  /** @param {string} id */
  #answer(id) {
    return this.#entry(this.#answers, id, () => new AnswerView());
  }

  /**
   * @param {string} id
   * @param {string} tool
   * @param {CallMetadata} metadata
   */
  #step(id, tool, metadata) {
    return this.#entry(this.#steps, id, () => new StepView(tool, metadata));
  }

  /**
   * @template {{ node: HTMLElement }} View
   * @param {Map<string, View>} known
   * @param {string} id
   * @param {() => View} create
   */
  #entry(known, id, create) {
    const view = known.get(id) ?? create();
    if (!known.has(id)) this.#place.append(view.node);
    known.set(id, view);
    return view;
  }

  /** @param {Result} result */
  #endStep(result) {
    const step = this.#steps.get(result.toolCallId);
    if (!step || step.hasEnded) return;
    if (step.end(result)) this.#changed({ tool: step.tool, actionId: result.metadata.actionId });
    if (step.suggestions) this.#chips.replaceChildren(...step.suggestions.map((text) => this.#chip(text)));
  }

  /** @param {Card} card */
  #showCard(card) {
    const { id, tool, status } = card;
    const known = this.#cards.get(id)?.view;
    if (known?.status !== status && ["approved", "errored", "unknown"].includes(status)) {
      this.#changed({ tool, actionId: id });
    }
    if (known) {
      const wasPending = known.status === "pending";
      known.show(card);
      // A card shrinks as it ends, which can take it out of view.
      const isLost = wasPending && status !== "pending" && known.node.matches(":focus");
      if (isLost && this.#scroller.isAbove(known.node)) this.#scroller.reveal(known.node);
      return;
    }
    const view = new CardView(card, (decision) => this.#requests.decide(id, decision));
    const replies = element("div", { class: "entries" });
    this.#cards.set(id, { view, replies });
    const node = element("div", { class: "exchange" }, view.node, replies);
    const step = this.#steps.get(card.toolCallId)?.node;
    if (step?.parentNode) step.replaceWith(node);
    else this.#place.append(node);
    // Of a tall card, the person would otherwise see Approve and not the reason to look twice.
    if (card.caution && view.isWaiting) this.#scroller.mustBeRead ??= view.node;
  }

  /** @param {Change} change */
  #changed(change) {
    this.changes.push(change);
    this.#requests.changed(change);
  }

  /** @param {string} text */
  #chip(text) {
    return button(text, () => this.#requests.sendChip(text));
  }
}
