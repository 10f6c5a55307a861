// The box in which a message is written, and the wait after a rate limit.

import { button, element } from "./dom.js";

export class Composer {
  #text = Object.assign(document.createElement("textarea"), {
    rows: 1,
    placeholder: "Ask about this page",
    ariaLabel: "Message",
  });
  #sendButton = button("Send", () => this.#submit(), "primary");
  #notice = element("p", { class: "wait", role: "status" });
  #send;
  #busy = false;
  isWaiting = false;
  node = element("footer", {}, this.#notice, element("div", { class: "composer" }, this.#text, this.#sendButton));

  /** @param {(text: string) => void} send */
  constructor(send) {
    this.#send = send;
    this.#text.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#submit();
    });
  }

  focus() {
    this.#text.focus();
  }

  /**
   * Puts back a message that was not taken, ahead of whatever has been typed since.
   * @param {string} text
   */
  giveBack(text) {
    if (!this.#text.value.includes(text)) this.#text.value = `${text}\n${this.#text.value}`.trim();
  }

  /** @param {boolean} busy */
  setBusy(busy) {
    this.#busy = busy;
    this.#sendButton.disabled = busy || this.isWaiting;
  }

  /** @param {number} milliseconds */
  wait(milliseconds) {
    const end = Date.now() + milliseconds;
    // A screen reader says the notice once, and not at every second.
    const clock = element("span", { role: "timer", "aria-live": "off" });
    const tick = () => {
      const seconds = Math.ceil((end - Date.now()) / 1000);
      this.isWaiting = seconds > 0;
      this.setBusy(this.#busy);
      if (!this.isWaiting) return this.#notice.replaceChildren();
      clock.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
      setTimeout(tick, 1000);
    };
    this.#notice.replaceChildren("You have reached the message limit. You can send again in ", clock, ".");
    tick();
  }

  #submit() {
    const text = this.#text.value.trim();
    if (!text || this.#sendButton.disabled) return;
    this.#text.value = "";
    this.#send(text);
  }
}
