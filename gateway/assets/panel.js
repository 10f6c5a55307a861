// The <toolgate-chat> element: the frame of a chat, and the runs that fill it.

import { Api, ApiError } from "./panel/api.js";
import { Composer } from "./panel/composer.js";
import { Conversation } from "./panel/conversation.js";
import { button, element, sentence } from "./panel/dom.js";
import { newId, savedChat, saveChat } from "./panel/ids.js";

/** @import { RunEvent, RunInput } from "./panel/types.js" */

// A constructed sheet needs no `style-src` in the app's content security policy.
const styles = new CSSStyleSheet();
const styled = fetch(new URL("panel/panel.css", import.meta.url)).then(async (css) => styles.replace(await css.text()));

/** The model was asked in these cases, so a repeat of the request does not ask it again. */
const ANSWERED_BADLY = ["model_answer_too_long", "model_declined", "model_cut_off", "model_timed_out"];

class ToolgateChat extends HTMLElement {
  #root = this.attachShadow({ mode: "open" });
  #api = new Api(new URL("api/ai/assistant/", import.meta.url), this);
  #conversation = new Conversation({
    send: (text) => this.#send(text),
    decide: (interruptId, approved) =>
      this.#run({ resume: [{ interruptId, status: "resolved", payload: { approved } }] }),
    changed: (detail) =>
      this.dispatchEvent(new CustomEvent("toolgate-change", { detail, bubbles: true, composed: true })),
  });
  #composer = new Composer((text) => this.#send(text));
  #view = element("p", { class: "view" });
  #problem = element("div", { class: "problem", role: "alert" });
  #newChat = button("New chat", () => this.#startNewChat());
  #chat = savedChat() ?? newId();
  #viewed = "";
  #opened = false;
  #busy = false;
  /** The last message that was not accepted. It keeps its id when sent again, in case it did arrive. */
  #unsent = { id: "", content: "" };

  connectedCallback() {
    window.addEventListener("focus", this.#catchUp);
    document.addEventListener("visibilitychange", this.#catchUp);
    if (this.#opened) return;
    this.#opened = true;
    this.#root.adoptedStyleSheets = [styles];
    // An app may change its address without loading a page.
    this.addEventListener("focusin", () => this.#showView().catch(() => this.#view.replaceChildren()));
    this.#open();
  }

  disconnectedCallback() {
    window.removeEventListener("focus", this.#catchUp);
    document.removeEventListener("visibilitychange", this.#catchUp);
  }

  /** A card may have been decided in the console, or in another tab. */
  #catchUp = async () => {
    if (document.hidden || this.#busy || !this.#conversation.hasOpenCards) return;
    const listing = this.#api.request(`sessions/${this.#chat}/actions`).then((answer) => answer.json());
    // If this fails, the card's own buttons still find out.
    const listed = await listing.catch(() => null);
    if (listed && !this.#busy) this.#conversation.catchUp(listed.actions);
  };

  get #pageUrl() {
    return this.getAttribute("page-url") ?? location.href;
  }

  async #open() {
    this.#problem.replaceChildren();
    try {
      this.#viewed = "";
      await Promise.all([styled, this.#showView()]);
      await this.#restore();
    } catch (error) {
      this.#root.replaceChildren(this.#problem);
      this.#fail(
        error,
        button("Try again", () => this.#open()),
      );
      return;
    }
    const header = element("header", {}, element("div", {}, element("h2", {}, "Assistant"), this.#view), this.#newChat);
    const parts = [header, this.#conversation.node, this.#problem, this.#composer.node];
    this.#root.replaceChildren(element("section", { class: "chat", "aria-label": "Assistant" }, ...parts));
    this.#conversation.scrollToEnd();
  }

  async #showView() {
    if (this.#viewed === this.#pageUrl) return;
    this.#viewed = this.#pageUrl;
    const { resourceType, resourceId } = await (await this.#api.request("view", { url: this.#viewed })).json();
    this.#view.textContent = resourceType ? `Looking at ${resourceType} ${resourceId ?? ""}` : "";
  }

  async #restore() {
    if (savedChat() !== this.#chat) return;
    try {
      this.#conversation.redraw(await (await this.#api.request(`sessions/${this.#chat}/messages`)).json());
    } catch (error) {
      // The chat has expired, or someone else has signed in on this tab.
      if (!(error instanceof ApiError && error.reason === "not_found")) throw error;
      this.#startNewChat();
    }
  }

  #startNewChat() {
    this.#chat = newId();
    saveChat(null);
    this.#conversation.redraw({ messages: [], cards: [] });
    this.#problem.replaceChildren();
    this.#composer.focus();
  }

  /** @param {string} content */
  async #send(content) {
    if (this.#busy || this.#composer.isWaiting) return this.#composer.giveBack(content);
    const message = { id: this.#unsent.content === content ? this.#unsent.id : newId(), content };
    const takeBack = this.#conversation.addQuestion(content);
    this.#composer.focus();
    const taken = await this.#run({ messages: [{ ...message, role: "user" }] });
    this.#unsent = taken ? { id: "", content: "" } : message;
    if (taken) return;
    takeBack();
    this.#composer.giveBack(content);
  }

  /**
   * @param {RunInput} input
   * @returns {Promise<boolean>} whether the run started
   */
  async #run(input) {
    let started = false;
    let hasJustSpoken = false;
    this.#setBusy(true);
    if (this.#problem.matches(":focus-within")) this.#composer.focus();
    this.#problem.replaceChildren();
    saveChat(this.#chat);
    const body = { ...input, threadId: this.#chat, runId: newId(), forwardedProps: { url: this.#pageUrl } };
    try {
      for await (const event of this.#api.run(body)) {
        started = true;
        if (event.type === "RUN_ERROR") this.#runFailed(event, input, hasJustSpoken);
        else this.#conversation.apply(event);
        hasJustSpoken = event.type === "TEXT_MESSAGE_END";
      }
    } catch (error) {
      const unsure = error instanceof ApiError && ["connection_lost", "outcome_unknown"].includes(error.reason);
      this.#fail(error, ...(unsure ? [button("Reload the chat", () => this.#open())] : []));
    }
    this.#setBusy(false);
    return started;
  }

  /**
   * @param {Extract<RunEvent, { type: "RUN_ERROR" }>} event
   * @param {RunInput} input
   * @param {boolean} hasJustSpoken whether the model failed in the middle of its answer
   */
  #runFailed({ code, message }, input, hasJustSpoken) {
    // Repeating a request runs nothing twice, and asks the model again only if it had not taken the request up.
    const asksAgain = code.startsWith("model_") && !ANSWERED_BADLY.includes(code) && !hasJustSpoken;
    const remedies = asksAgain ? [button("Try again", () => this.#run(input))] : [];
    if (code === "connection_lost") remedies.push(button("Reload the chat", () => this.#open()));
    this.#fail(new ApiError(code, message), ...remedies);
  }

  /** @param {boolean} busy */
  #setBusy(busy) {
    this.#busy = this.#newChat.disabled = busy;
    this.#composer.setBusy(busy);
    this.#conversation.setBusy(busy);
  }

  /**
   * @param {unknown} error
   * @param {HTMLElement[]} remedies
   */
  #fail(error, ...remedies) {
    if (error instanceof ApiError && error.reason === "admin_only") {
      this.#root.replaceChildren(element("p", { class: "unavailable" }, "The assistant is not available to you."));
    } else if (error instanceof ApiError && error.retryAfterMs) {
      this.#composer.wait(error.retryAfterMs);
    } else {
      const words = sentence(error instanceof Error ? error.message : String(error));
      this.#problem.replaceChildren(element("p", {}, words), ...remedies);
    }
  }
}

if (!customElements.get("toolgate-chat")) customElements.define("toolgate-chat", ToolgateChat);
