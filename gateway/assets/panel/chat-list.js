// The list of earlier chats, in which one is opened or deleted.

import { ApiError } from "./api.js";
import { button, element } from "./dom.js";
import { iconButton } from "./icons.js";
import { problem } from "./outcome.js";
import { counted, ofFailure } from "./words.js";

/** @import { Api } from "./api.js" */
/** @import { Listing, Session } from "./types.js" */

const DAY_MS = 24 * 60 * 60 * 1000;

export class ChatList {
  #api;
  #owner;
  #rows = element("ul");
  #said = element("p", { class: "said", role: "status" });
  #problem = element("div", { role: "alert" });
  #more = element("div", { class: "more" });
  #heading = element("h3", { tabindex: -1 }, "Your chats");
  node = element("div", { class: "chat-list" }, this.#heading, this.#said, this.#problem, this.#rows, this.#more);

  /**
   * @param {Api} api
   * @param {Listing} owner
   */
  constructor(api, owner) {
    this.#api = api;
    this.#owner = owner;
  }

  async load(pageToken = "") {
    this.#heading.focus({ preventScroll: true });
    this.#problem.replaceChildren();
    this.#more.replaceChildren(element("p", {}, "Loading…"));
    try {
      const path = `sessions?pageToken=${encodeURIComponent(pageToken)}`;
      const [{ sessions, nextPageToken }, waiting] = await Promise.all([
        this.#api.json("GET", path),
        this.#owner.countWaiting(),
      ]);
      const rows = sessions.map((/** @type {Session} */ chat) => this.#row(chat, waiting.get(chat.id) ?? 0));
      this.#rows.append(...rows);
      if (pageToken) rows[0]?.querySelector("button").focus();
      this.#more.replaceChildren(...(nextPageToken ? [button("Show older", () => this.load(nextPageToken))] : []));
      this.#noteIfEmpty();
    } catch (thrown) {
      this.#more.replaceChildren();
      this.#report(thrown, "", button("Try again", () => this.load(pageToken)));
    }
  }

  /**
   * @param {Session} chat
   * @param {number} waiting its open cards
   */
  #row(chat, waiting) {
    const title = chat.title || "A chat that cannot be read";
    const marks = [waiting && `${waiting} waiting`, chat.running && "Answering", chat.unfinished && "Unfinished"];
    const tags = marks.flatMap((mark) => (mark ? [element("span", { class: "tag" }, mark)] : []));
    const words = [element("span", { class: "title" }, title), element("small", {}, when(chat.updatedAt), ...tags)];
    const opener = button(element("span", {}, ...words), () => this.#open(chat), "opener");
    if (chat.id === this.#owner.current) opener.ariaCurrent = "true";
    const row = element("li");
    const rest = () => row.replaceChildren(opener, remover);
    const remover = iconButton("trash", `Delete “${title}”`, () => {
      const cancel = button("Cancel", () => {
        rest();
        remover.focus();
      });
      /** @type {HTMLButtonElement[]} */
      const buttons = [button("Delete", () => this.#delete(chat, row, buttons), "primary"), cancel];
      const cards = waiting ? ` This skips its ${counted(waiting, "open card")}.` : "";
      const question = element("p", {}, `Delete this chat for good?${cards} Changes that it made stay.`);
      const attributes = { class: "confirm", role: "group", "aria-label": question.textContent ?? "" };
      const ending = element("div", { class: "ending" }, ...buttons);
      row.replaceChildren(element("div", attributes, element("p", { class: "title" }, title), question, ending));
      cancel.focus();
    });
    rest();
    return row;
  }

  /** @param {Session} chat */
  async #open(chat) {
    await this.#owner.open(chat.id).catch((thrown) => this.#report(thrown, ""));
  }

  /**
   * @param {Session} chat
   * @param {HTMLElement} row
   * @param {HTMLButtonElement[]} buttons
   */
  async #delete({ id }, row, buttons) {
    this.#heading.focus({ preventScroll: true });
    this.#problem.replaceChildren();
    this.#said.replaceChildren();
    for (const control of buttons) control.disabled = true;
    this.#api.forgetToken();
    try {
      const { skipped } = await this.#api.json("DELETE", `sessions/${encodeURIComponent(id)}`);
      this.#said.textContent = `The chat was deleted${skipped ? `, and ${counted(skipped, "card")} skipped` : ""}.`;
    } catch (thrown) {
      const error = ApiError.from(thrown);
      for (const control of buttons) control.disabled = false;
      if (error.reason !== "not_found") {
        return this.#report(error, error.isUnsure ? "The chat may not be deleted." : "The chat was not deleted.");
      }
      this.#said.textContent = "The chat was already gone.";
    }
    // A click on a disabled button leaves nothing with the focus.
    if (document.activeElement === document.body) this.#heading.focus({ preventScroll: true });
    row.remove();
    this.#noteIfEmpty();
    this.#owner.deleted(id);
  }

  #noteIfEmpty() {
    if (this.#rows.hasChildNodes() || this.#more.hasChildNodes()) return;
    this.#more.append(element("p", {}, "No chats yet. Send a message, and its chat is listed here."));
  }

  /**
   * @param {unknown} thrown
   * @param {string} consequence
   * @param {HTMLElement[]} remedies
   */
  #report(thrown, consequence, ...remedies) {
    const { reason, message } = ApiError.from(thrown);
    this.#problem.replaceChildren(problem(`${ofFailure(reason, message)} ${consequence}`.trim(), ...remedies));
    this.#problem.scrollIntoView({ block: "nearest" });
  }
}

/** @param {string | undefined} time */
function when(time) {
  if (!time) return "Earlier";
  const date = new Date(time);
  const midnight = (/** @type {Date} */ day) => new Date(day).setHours(0, 0, 0, 0);
  const day = ["Today", "Yesterday"][Math.round((midnight(new Date()) - midnight(date)) / DAY_MS)];
  if (!day) return date.toLocaleDateString([], { dateStyle: "medium" });
  return `${day}, ${date.toLocaleTimeString([], { timeStyle: "short" })}`;
}
