// One call of the model's: a line while it runs or if it only reads, and otherwise what it changed.

import { drawChart } from "./chart.js";
import { element, sentence, visibly } from "./dom.js";
import { appAnswer, disclosure, exactly, facts, failedItems, itemsAndNotes, signOf } from "./outcome.js";
import { plain } from "./words.js";

/** @import { CallMetadata, Result } from "./types.js" */

/** Reasons for which a call that failed may still have changed something. */
const UNSURE = ["outcome_unknown", "upstream_failed"];

export class StepView {
  #title;
  #readOnly;
  argumentsJson = "";
  hasEnded = false;
  /** @type {string[] | undefined} */
  suggestions;
  node = element("div", { class: "step" });

  /**
   * @param {string} tool
   * @param {CallMetadata} metadata
   */
  constructor(tool, { title, readOnly }) {
    this.tool = tool;
    this.#title = title;
    this.#readOnly = readOnly;
    this.#mark("running");
  }

  /**
   * @param {Result} result
   * @returns {boolean} whether it has changed something, or may have
   */
  end({ content, metadata }) {
    this.hasEnded = true;
    // Notes follow a result on lines of their own.
    const text = content.split("\n[toolgate] ", 1).join("");
    const answer = jsonOf(text);
    if (metadata.isError) {
      this.#mark("failed", element("small", {}, sentence(plain(content))));
      return !this.#readOnly && UNSURE.includes(metadata.reason ?? "");
    }
    // Its card is about to take its place.
    if (answer?.status === "awaiting_user_approval" && answer.actionId === metadata.actionId) return false;
    // No manifest can take these two names, so an app's answer never becomes a chart or a chip.
    if (this.tool === "get_analytics_chart") {
      if (answer?.chart) this.node.replaceWith(drawChart(answer.chart));
      else this.#mark("failed", element("small", {}, "It is too large to show."));
    } else if (this.tool === "suggest_next_steps") {
      this.suggestions = answer?.suggestions ?? [];
      this.node.remove();
    } else if (this.#readOnly) {
      this.#mark("done");
    } else {
      this.#showChange(text, answer, metadata);
    }
    return !this.#readOnly;
  }

  /** For when no run is left to bring its result. */
  giveUp() {
    const words = this.#readOnly ? "No result has arrived." : "No result has arrived. Check whether it was made.";
    if (!this.hasEnded) this.#mark("failed", element("small", {}, words));
  }

  /**
   * @param {string} text
   * @param {any} answer
   * @param {Result["metadata"]} metadata
   */
  #showChange(text, answer, metadata) {
    const failed = failedItems(metadata);
    const name = [answer?.title, answer?.name, answer?.label].find((value) => typeof value === "string" && value);
    const state = failed ? "partial" : metadata.notes ? "sent" : "done";
    const words = { partial: failed, sent: "Sent", done: "Done" }[state];
    this.node.className = "change";
    this.node.dataset.state = state;
    this.node.replaceChildren(
      element("p", { class: "status" }, signOf(state), words),
      element("h3", {}, ...visibly(this.#title)),
      ...(name ? [element("p", { class: "name" }, ...visibly(name))] : []),
      ...facts(this.argumentsJson, name),
      ...itemsAndNotes(metadata),
      disclosure("Details", exactly(`Arguments of ${this.tool}`, this.argumentsJson), appAnswer(text)),
    );
  }

  /**
   * @param {"running" | "done" | "failed"} state
   * @param {Node[]} more
   */
  #mark(state, ...more) {
    this.node.dataset.state = state;
    const sign = element("span", { role: "img", "aria-label": state }, signOf(state));
    this.node.replaceChildren(sign, element("span", {}, this.#title), ...more);
  }
}

/**
 * A result may be plain text, or cut short.
 * @param {string} text
 */
function jsonOf(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
