// The <toolgate-chat> element: its attributes, its header, and opening and collapsing it.

import { Api, ApiError } from "./panel/api.js";
import { Chats } from "./panel/chats.js";
import { button, element } from "./panel/dom.js";
import { icon, iconButton } from "./panel/icons.js";
import { problem } from "./panel/outcome.js";
import { saveCollapsed, wasCollapsed } from "./panel/storage.js";
import { ofFailure } from "./panel/words.js";

/** @import { Host } from "./panel/types.js" */

const TICK_MS = 1000;

// Constructed sheets need no `style-src` in the app's content security policy.
const sheets = new Map(["frame", "conversation"].map((name) => [name, new CSSStyleSheet()]));

async function loadStyles() {
  const missing = [...sheets].filter(([, sheet]) => sheet.cssRules.length === 0);
  const loading = missing.map(async ([name, sheet]) => {
    await sheet.replace(await (await fetch(new URL(`panel/${name}.css`, import.meta.url))).text());
  });
  await Promise.all(loading).catch(() => Promise.reject(new ApiError("never_reached")));
}

class ToolgateChat extends HTMLElement {
  static observedAttributes = ["page-name", "unsaved"];

  #root = this.attachShadow({ mode: "open" });
  #api = new Api(new URL("api/ai/assistant/", import.meta.url), this);
  /** @type {Chats | undefined} once the assistant has answered */
  #chats;
  #listButton = iconButton("chats", "Chats", () => this.#toggleList());
  #newButton = iconButton("plus", "New chat", () => this.#chats?.startNew());
  #collapseButton = iconButton("collapse", "Collapse the assistant", () => this.#collapse(true));
  #badge = element("span", { class: "tag" });
  #launcherFace = element("span", {}, icon("spark"), "Assistant", this.#badge);
  #launcher = button(this.#launcherFace, () => this.#collapse(false), "launcher");
  #content = element("div", { class: "place" });
  #panel = element("section", { class: "panel", "aria-label": "Assistant" });
  #ticker = 0;
  /** @type {Host} */
  #host = {
    page: () => ({
      url: this.getAttribute("page-url") ?? location.href,
      name: this.getAttribute("page-name") ?? document.title,
      unsaved: this.hasAttribute("unsaved"),
    }),
    changed: (detail) =>
      this.dispatchEvent(new CustomEvent("toolgate-change", { detail, bubbles: true, composed: true })),
    update: () => this.#update(),
  };

  connectedCallback() {
    window.addEventListener("focus", this.#refresh);
    window.addEventListener("online", this.#refresh);
    document.addEventListener("visibilitychange", this.#refresh);
    // Cards expire, silences grow and an app may change its title, all without an event.
    this.#ticker = setInterval(() => this.#update(), TICK_MS);
    if (this.#panel.hasChildNodes()) return;
    this.toggleAttribute("collapsed", wasCollapsed() ?? this.hasAttribute("collapsed"));
    const title = element("h2", {}, icon("spark"), "Assistant");
    const header = element("header", {}, title, this.#listButton, this.#newButton, this.#collapseButton);
    this.#panel.append(header, this.#content);
    this.#panel.addEventListener("keydown", ({ key }) => {
      if (key === "Escape" && this.#chats?.isListing) this.#chats.closeList();
    });
    this.#root.adoptedStyleSheets = [...sheets.values()];
    this.#open();
  }

  disconnectedCallback() {
    window.removeEventListener("focus", this.#refresh);
    window.removeEventListener("online", this.#refresh);
    document.removeEventListener("visibilitychange", this.#refresh);
    clearInterval(this.#ticker);
  }

  attributeChangedCallback() {
    this.#update();
  }

  #refresh = () => {
    if (document.hidden) return;
    // The person may have signed in, in another tab.
    if (this.#content.querySelector(".failed")) this.#open();
    else this.#chats?.refresh();
  };

  async #open() {
    const hadFocus = this.#content.matches(":focus-within");
    this.#content.replaceChildren();
    this.#update();
    const styled = loadStyles();
    try {
      const [status] = await Promise.all([this.#api.json("GET", "status"), styled.then(() => this.#showFrame())]);
      const chats = new Chats(this.#api, this.#host, status);
      await chats.restore();
      this.#chats = chats;
      this.#content.replaceChildren(chats.node);
      this.#update();
      if (hadFocus) chats.focus();
    } catch (thrown) {
      await Promise.allSettled([styled]);
      this.#fail(ApiError.from(thrown), hadFocus);
    }
  }

  #showFrame() {
    if (!this.#panel.isConnected) this.#root.replaceChildren(this.#launcher, this.#panel);
  }

  /**
   * @param {ApiError} error
   * @param {boolean} hadFocus
   */
  #fail({ reason, message }, hadFocus) {
    const words = ofFailure(reason, message);
    if (reason === "admin_only") {
      this.toggleAttribute("unavailable", true);
      return this.#root.replaceChildren(element("p", { class: "unavailable" }, words));
    }
    const again = button("Try again", () => this.#open());
    this.#showFrame();
    this.#content.replaceChildren(element("div", { class: "failed", role: "alert" }, problem(words, again)));
    if (hadFocus) again.focus();
  }

  #update() {
    const chats = this.#chats;
    this.#listButton.hidden = this.#newButton.hidden = !chats;
    if (!chats) return;
    chats.update();
    this.#listButton.ariaExpanded = String(chats.isListing);
    const waiting = chats.waiting.here + chats.waiting.elsewhere;
    const words = waiting ? `${waiting} waiting` : chats.isBusy ? "Working" : "";
    if (this.#badge.textContent !== words) this.#badge.textContent = words;
  }

  #toggleList() {
    if (this.#chats?.isListing) this.#chats.closeList();
    else this.#chats?.showList();
  }

  /** @param {boolean} collapsed */
  #collapse(collapsed) {
    this.toggleAttribute("collapsed", collapsed);
    saveCollapsed(collapsed);
    (collapsed ? this.#launcher : this.#collapseButton).focus();
    if (!collapsed && !this.#chats?.isListing) this.#chats?.focus();
  }
}

if (!customElements.get("toolgate-chat")) customElements.define("toolgate-chat", ToolgateChat);
