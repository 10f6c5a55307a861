// Draws a chat. A live run and a restored transcript go through the same methods, so they look alike.

import { CardView } from "./card.js";
import { drawChart } from "./chart.js";
import { button, element, sentence } from "./dom.js";
import { parse } from "./markdown.js";

/** @import { CallMetadata, Card, Owner, Piece, Result, RunEvent, Transcript } from "./types.js" */

/** Reasons for which a call that failed may still have changed something. */
const UNSURE = ["outcome_unknown", "upstream_failed"];
const NEAR_THE_END_PX = 80;

export class Conversation {
  #owner;
  #entries = element("div", { class: "entries" });
  #chips = element("div", { class: "chips", role: "group", "aria-label": "Suggestions" });
  /** Disabling this fieldset disables every card's buttons and every chip. */
  #controls = element("fieldset", { role: "none" }, this.#entries, this.#chips);
  node = element("div", { class: "log", role: "log", "aria-label": "Conversation", tabindex: 0 }, this.#controls);
  /** @type {Map<string, CallMetadata & { tool: string, node: HTMLElement }>} */
  #calls = new Map();
  /** @type {Map<string, CardView>} */
  #cards = new Map();
  #answer = { id: "", text: "", node: element("div"), isDrawn: true };
  #follows = true;

  /** @param {Owner} owner */
  constructor(owner) {
    this.#owner = owner;
    let lastTop = 0;
    this.node.addEventListener("scroll", () => {
      const { scrollHeight, scrollTop, clientHeight } = this.node;
      this.#follows =
        scrollHeight - scrollTop - clientHeight < NEAR_THE_END_PX || (this.#follows && scrollTop >= lastTop);
      lastTop = scrollTop;
    });
    const growth = new ResizeObserver(() => this.#follows && this.scrollToEnd());
    for (const node of [this.node, this.#controls]) growth.observe(node);
    this.redraw({ messages: [], cards: [] });
  }

  scrollToEnd() {
    this.#follows = true;
    this.node.scrollTop = this.node.scrollHeight;
  }

  /** @param {Transcript} transcript */
  redraw({ messages, cards }) {
    const hint = "Ask about this page, or ask for a change. Publishing and deleting wait for your approval.";
    this.#entries.replaceChildren(element("p", { class: "hint" }, hint));
    this.#chips.replaceChildren();
    this.#calls.clear();
    this.#cards.clear();
    for (const message of messages) {
      if (message.role === "user") this.addQuestion(message.content);
      else if (message.role === "tool") this.#endCall(message);
      else {
        if (message.content)
          this.#entries.append(element("div", { class: "answer" }, ...parse(message.content).map(toNode)));
        for (const call of message.toolCalls) this.#startCall(call.id, call.function.name, call.metadata);
      }
    }
    for (const card of cards) this.#showCard(card);
    this.setBusy(false);
  }

  /**
   * @param {string} text
   * @returns {() => void} takes it back
   */
  addQuestion(text) {
    const [node, chips] = [
      element("p", { class: "question" }, element("span", { class: "unseen" }, "You: "), text),
      [...this.#chips.children],
    ];
    this.#entries.append(node);
    this.#chips.replaceChildren();
    this.scrollToEnd();
    return () => {
      node.remove();
      this.#chips.replaceChildren(...chips);
    };
  }

  /** @param {boolean} busy */
  setBusy(busy) {
    this.#controls.toggleAttribute("disabled", busy);
    this.node.ariaBusy = String(busy);
    if (busy) return;
    for (const card of this.#cards.values()) card.settle();
    for (const { node, title } of this.#calls.values()) {
      if (node.dataset.state === "running") mark(node, "failed", `${title}: no result has arrived`);
    }
  }

  /** @param {RunEvent} event */
  apply(event) {
    if (event.type === "TEXT_MESSAGE_CONTENT") {
      this.#addWords(event.messageId, event.delta);
    } else if (event.type === "TOOL_CALL_START") {
      this.#startCall(event.toolCallId, event.toolCallName, event.metadata);
    } else if (event.type === "TOOL_CALL_RESULT") {
      const call = this.#endCall(event);
      const { isError, reason = "", actionId } = event.metadata;
      const ran = isError ? UNSURE.includes(reason) : !isParked(event);
      if (call && !call.readOnly && ran) this.#owner.changed({ tool: call.tool, actionId });
    } else if (event.type === "CUSTOM" && event.name === "toolgate.card") {
      this.#advance(event.value);
    }
  }

  get hasOpenCards() {
    return [...this.#cards.values()].some(isOpen);
  }

  /**
   * Shows what has become of the open cards.
   * @param {Card[]} actions
   */
  catchUp(actions) {
    for (const action of actions) {
      if (isOpen(this.#cards.get(action.id)) && action.status !== "pending") this.#advance(action);
    }
  }

  /** @param {Card} card */
  #advance(card) {
    const { id, tool, status } = card;
    const isNews = this.#cards.get(id)?.status !== status;
    this.#showCard(card);
    if (isNews && ["approved", "errored", "unknown"].includes(status)) this.#owner.changed({ tool, actionId: id });
  }

  /**
   * @param {string} id
   * @param {string} words
   */
  #addWords(id, words) {
    if (this.#answer.id !== id) {
      this.#answer = { id, text: "", node: element("div", { class: "answer" }), isDrawn: true };
      this.#entries.append(this.#answer.node);
    }
    const answer = this.#answer;
    answer.text += words;
    if (!answer.isDrawn) return;
    answer.isDrawn = false;
    requestAnimationFrame(() => {
      answer.isDrawn = true;
      answer.node.replaceChildren(...parse(answer.text).map(toNode));
    });
  }

  /**
   * @param {string} id
   * @param {string} tool
   * @param {CallMetadata} metadata
   */
  #startCall(id, tool, metadata) {
    const node = element("p", { class: "step" });
    mark(node, "running", metadata.title);
    this.#calls.set(id, { ...metadata, tool, node });
    this.#entries.append(node);
  }

  /** @param {Result} result */
  #endCall({ toolCallId, content, metadata }) {
    const call = this.#calls.get(toolCallId);
    if (!call) return undefined;
    mark(call.node, metadata.isError ? "failed" : "done", call.title);
    // No manifest can take these two names, so an app's answer never becomes a chart or a chip.
    if (metadata.isError) {
      call.node.append(element("small", {}, sentence(content)));
    } else if (call.tool === "get_analytics_chart") {
      const chart = jsonOf(content)?.chart;
      if (chart) call.node.replaceWith(drawChart(chart));
      else mark(call.node, "failed", `${call.title}: it is too large to show`);
    } else if (call.tool === "suggest_next_steps") {
      /** @type {string[]} */
      const suggestions = jsonOf(content)?.suggestions ?? [];
      this.#chips.replaceChildren(...suggestions.map((text) => button(text, () => this.#owner.send(text))));
      call.node.remove();
    }
    return call;
  }

  /** @param {Card} card */
  #showCard(card) {
    const known = this.#cards.get(card.id);
    if (known) return known.show(card);
    const view = new CardView(card, (approved) => this.#owner.decide(card.id, approved));
    this.#cards.set(card.id, view);
    const step = this.#calls.get(card.toolCallId)?.node;
    if (step?.parentNode) step.replaceWith(view.node);
    else this.#entries.append(view.node);
  }
}

/**
 * @param {HTMLElement} step
 * @param {"running" | "done" | "failed"} state
 * @param {string} words
 */
function mark(step, state, words) {
  step.dataset.state = state;
  step.replaceChildren(
    element("span", { class: "icon", role: "img", "aria-label": state }),
    element("span", {}, words),
  );
}

/** @param {CardView | undefined} card */
function isOpen(card) {
  return card?.status === "pending" || card?.status === "running";
}

/** @param {Result} result */
function isParked({ content, metadata }) {
  const answer = jsonOf(content);
  return answer?.status === "awaiting_user_approval" && answer.actionId === metadata.actionId;
}

/**
 * A result may be plain text, or cut short. Notes follow it on lines of their own.
 * @param {string} text
 */
function jsonOf(text) {
  try {
    return JSON.parse(text.split("\n[toolgate] ", 1).join(""));
  } catch {
    return null;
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
  for (const child of piece.children) node.append(toNode(child));
  return node;
}
