// The box in which a message is written, with the page that it is about, Send or Stop, and the wait after a rate limit.

import { element } from "./dom.js";
import { icon, iconButton } from "./icons.js";

/** @import { Composing } from "./types.js" */

const UNSAVED = "This page has unsaved changes. The assistant sees only what is saved.";

export class Composer {
  #owner;
  #text = Object.assign(document.createElement("textarea"), { rows: 1, ariaLabel: "Message" });
  #sendButton = iconButton("send", "Send", () => this.#submit(), "primary");
  #stopButton = iconButton("stop", "Stop", () => this.#stop(), "primary");
  #pageName = element("span");
  #page = element("p", { class: "about" }, icon("page"), this.#pageName);
  #unsaved = element("p", { class: "aside", role: "status" });
  #notice = element("p", { class: "aside", role: "status" });
  /** A screen reader says the notice once, and not at every second. */
  #clock = element("span", { role: "timer", "aria-live": "off" });
  #waitUntil = 0;
  #bar = element("div", { class: "bar" }, this.#page, this.#sendButton, this.#stopButton);
  #box = element("div", { class: "composer" }, this.#text, this.#bar);
  node = element("div", { class: "footer" }, this.#unsaved, this.#notice, this.#box);

  /** @param {{ send(text: string): void, stop(): void, typed(text: string): void }} owner */
  constructor(owner) {
    this.#owner = owner;
    this.#text.addEventListener("input", () => owner.typed(this.#text.value));
    this.#text.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#submit();
    });
  }

  /** Whether a message could be sent now. */
  get isReady() {
    return !this.#sendButton.disabled;
  }

  /** @returns {boolean} whether it could take the focus */
  focus() {
    this.#text.focus();
    return this.#text.matches(":focus");
  }

  /**
   * Puts back a message that was not taken, ahead of whatever has been typed since.
   * @param {string} text
   */
  giveBack(text) {
    const typed = this.#text.value;
    if (!typed.startsWith(text)) this.#text.value = typed ? `${text}\n${typed}` : text;
    this.#owner.typed(this.#text.value);
  }

  /** @param {number} milliseconds */
  wait(milliseconds) {
    this.#waitUntil = Date.now() + milliseconds;
    this.#notice.replaceChildren("You have reached the message limit. You can send again in ", this.#clock, ".");
  }

  /** @param {Composing} composing */
  update({ isBusy, hasModel, pageName, isUnsaved }) {
    const seconds = Math.ceil((this.#waitUntil - Date.now()) / 1000);
    if (seconds > 0) this.#clock.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
    else this.#notice.replaceChildren();
    if (!isBusy && this.#stopButton.matches(":focus")) this.focus();
    this.#sendButton.disabled = isBusy || !hasModel || seconds > 0;
    [this.#sendButton.hidden, this.#stopButton.hidden] = [isBusy, !isBusy];
    this.#text.disabled = !hasModel;
    this.#text.placeholder = hasModel ? "Ask about this page" : "Add a model to start";
    this.#page.hidden = !pageName;
    if (this.#pageName.textContent !== pageName) this.#pageName.textContent = this.#page.title = pageName;
    if (isUnsaved !== this.#unsaved.hasChildNodes()) this.#unsaved.textContent = isUnsaved ? UNSAVED : "";
  }

  #submit() {
    const text = this.#text.value.trim();
    if (!text || !this.isReady) return;
    this.#text.value = "";
    this.#owner.typed("");
    this.#owner.send(text);
  }

  #stop() {
    this.focus();
    this.#owner.stop();
  }
}
