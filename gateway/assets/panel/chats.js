// All of the panel below its header: the open chat or the list of chats, the reminder of cards, and the composer.

import { ApiError } from "./api.js";
import { Chat } from "./chat.js";
import { ChatList } from "./chat-list.js";
import { Composer } from "./composer.js";
import { button, element } from "./dom.js";
import { icon } from "./icons.js";
import { setupNotice } from "./setup.js";
import { newId, Tab } from "./storage.js";
import { counted } from "./words.js";

/** @import { Api } from "./api.js" */
/** @import { Card, Frame, Host, Question, Status } from "./types.js" */

export class Chats {
  #api;
  #host;
  #user;
  #tab;
  #chat;
  /** @type {Map<string, Chat>} those that are out of view and still run */
  #left = new Map();
  /** @type {Map<string, number>} how many cards wait in each chat, as last counted */
  #waiting = new Map();
  /** Counts the times that the person has gone somewhere, so that a slow answer does not take them back. */
  #moves = 0;
  /** @type {string | undefined} */
  #modelProblem;
  #composer = new Composer({
    send: (text) => this.#send(text),
    stop: () => this.#chat.stop(),
    typed: (draft) => this.#tab.save({ draft }),
  });
  #setup = element("div", { class: "setup-place" });
  #reminderWords = element("span");
  #reminder = element("div", { class: "reminder" }, icon("clock"), this.#reminderWords);
  #open = element("div", { class: "open-chat" });
  /** @type {ChatList | undefined} */
  #list;
  node = element("div", { class: "body" }, this.#open);
  /** @type {Frame} */
  #frame = {
    page: () => ({ url: this.#host.page().url, unsaved: this.#host.page().unsaved }),
    changed: (change) => this.#host.changed(change),
    update: () => this.#host.update(),
    sendChip: (text) => this.#send(text, true),
    focus: () => this.focus(),
    wait: (milliseconds) => {
      this.#composer.wait(milliseconds);
      this.#host.update();
    },
    gone: (chat) => this.#forget(chat.id),
  };

  /**
   * @param {Api} api
   * @param {Host} host
   * @param {Status} status
   */
  constructor(api, host, status) {
    this.#api = api;
    this.#host = host;
    this.#user = status.user;
    this.#tab = new Tab(`${status.workspace}/${status.user}`);
    this.#chat = new Chat(newId(), true, api, this.#frame);
    this.#reminder.append(button("Show", () => this.#showWaiting()));
    this.#open.append(this.#chat.node, this.#setup, this.#reminder, this.#composer.node);
    this.#showStatus(status);
  }

  get isListing() {
    return this.#list !== undefined;
  }

  get isBusy() {
    return this.#chat.state !== "idle";
  }

  get #hasModel() {
    return this.#modelProblem === undefined;
  }

  /** How many cards wait for the person, in this chat and in the others. */
  get waiting() {
    const others = [...this.#waiting].filter(([id]) => id !== this.#chat.id).map(([, count]) => count);
    return { here: this.#chat.conversation.waitingCards.length, elsewhere: others.reduce((a, b) => a + b, 0) };
  }

  /** Opens the tab's chat, and gives back whatever the person had not sent. */
  async restore() {
    const { chat: id, draft, question, wasRunning } = this.#tab.state;
    try {
      const chat = id ? new Chat(id, false, this.#api, this.#frame) : undefined;
      await chat?.open();
      if (chat) this.#switchTo(chat);
      // The page may have been drawn before a run's last changes.
      if (wasRunning) chat?.conversation.changes.forEach(this.#frame.changed);
    } catch (thrown) {
      const { reason } = ApiError.from(thrown);
      if (reason !== "not_found" && reason !== "conflict") throw thrown;
      // A first message may still be on its way, and sending it again must reach the same chat.
      if (id && question && reason === "not_found") this.#switchTo(new Chat(id, true, this.#api, this.#frame));
    }
    if (draft) this.#composer.giveBack(draft);
    const unsent = question && !this.#chat.conversation.hasQuestion(question.id) ? question : undefined;
    this.#tab.save({ question: unsent });
    if (unsent && !unsent.isGivenBack) this.#giveBack(unsent);
    this.#countWaiting();
  }

  /** Catches up with what has happened while the person was elsewhere. */
  refresh() {
    this.#chat.refresh();
    this.#countWaiting();
    // If this fails, the notice stays as it is.
    if (!this.#hasModel) this.#checkModel().catch(() => {});
  }

  update() {
    this.#chat.update();
    for (const left of this.#left.values()) {
      if (left.state !== "idle") continue;
      this.#waiting.set(left.id, left.conversation.waitingCards.length);
      this.#left.delete(left.id);
    }
    const [{ name, unsaved }, { here, elsewhere }] = [this.#host.page(), this.waiting];
    this.#composer.update({ isBusy: this.isBusy, hasModel: this.#hasModel, pageName: name, isUnsaved: unsaved });
    if (this.#tab.state.wasRunning !== this.isBusy) this.#tab.save({ wasRunning: this.isBusy });
    const count = here || elsewhere;
    const where = here ? "for your approval" : count === 1 ? "in another chat" : "in other chats";
    const words = `${counted(count, "change")} ${count === 1 ? "waits" : "wait"} ${where}`;
    if (this.#reminderWords.textContent !== words) this.#reminderWords.textContent = words;
    this.#reminder.hidden = count === 0;
  }

  focus() {
    if (!this.#composer.focus()) this.#chat.conversation.node.focus();
  }

  startNew() {
    this.#switchTo(new Chat(newId(), true, this.#api, this.#frame));
    this.closeList();
  }

  showList() {
    const list = new ChatList(this.#api, {
      current: this.#chat.id,
      countWaiting: () => this.#countWaiting(),
      open: (id) => this.#reopen(id),
      deleted: (id) => this.#forget(id),
    });
    this.#setList(list);
    list.load();
  }

  closeList() {
    this.#setList(undefined);
    this.focus();
  }

  /** @param {ChatList | undefined} list */
  #setList(list) {
    this.#moves += 1;
    this.#list?.node.remove();
    this.#list = list;
    this.#open.hidden = this.isListing;
    if (list) this.node.append(list.node);
    this.#host.update();
  }

  /** @param {string} content */
  async #send(content, isChip = false) {
    if (!this.#composer.isReady) return isChip ? undefined : this.#composer.giveBack(content);
    // A message that was not seen to arrive keeps its id, in case it did.
    const earlier = this.#tab.state.question;
    const question = { id: earlier?.content === content ? earlier.id : newId(), content, isChip };
    this.#tab.save({ chat: this.#chat.id, question });
    this.focus();
    if (!(await this.#chat.ask(question))) this.#giveBack(question);
    else if (this.#tab.state.question === question) this.#tab.save({ question: undefined });
  }

  /** @param {Question} question */
  #giveBack(question) {
    // The assistant knows a chip by its exact text. Joined to a draft or edited, a model's words would count as typed.
    if (!question.isChip) this.#composer.giveBack(question.content);
    this.#tab.save({ question: { ...question, isGivenBack: true } });
  }

  /** @param {string} id */
  async #reopen(id) {
    const move = (this.#moves += 1);
    const known = id === this.#chat.id ? this.#chat : this.#left.get(id);
    const chat = known ?? new Chat(id, false, this.#api, this.#frame);
    if (!known) await chat.open();
    if (move !== this.#moves) return;
    this.#switchTo(chat);
    this.closeList();
    if (known) chat.refresh();
  }

  /** @param {Chat} chat */
  #switchTo(chat) {
    const left = this.#chat;
    if (chat === left) return;
    left.node.replaceWith(chat.node);
    left.leave();
    this.#chat = chat;
    this.#left.set(left.id, left);
    this.#left.delete(chat.id);
    this.#tab.save({ chat: chat.conversation.isEmpty ? undefined : chat.id, question: undefined });
    this.#host.update();
  }

  /** @param {string} id of a chat that is gone */
  #forget(id) {
    if (id === this.#chat.id) this.#switchTo(new Chat(newId(), true, this.#api, this.#frame));
    this.#waiting.delete(id);
    this.#left.delete(id);
    this.#host.update();
  }

  #showWaiting() {
    if (this.waiting.here > 0) this.#chat.conversation.showWaitingCard();
    else this.showList();
  }

  /** The count is only a reminder, so the last one serves if it cannot be had. */
  async #countWaiting() {
    /** @type {{ actions: Card[] } | null} */
    const listed = await this.#api.json("GET", "actions?status=pending").catch(() => null);
    if (listed) {
      const own = listed.actions.filter((card) => card.sessionId && card.user === this.#user);
      this.#waiting = new Map();
      for (const { sessionId = "" } of own) this.#waiting.set(sessionId, (this.#waiting.get(sessionId) ?? 0) + 1);
      this.#host.update();
    }
    return this.#waiting;
  }

  async #checkModel() {
    const hadFocus = this.#setup.matches(":focus-within");
    this.#showStatus(await this.#api.json("GET", "status"));
    this.#host.update();
    if (hadFocus && this.#hasModel) this.focus();
  }

  /** @param {Status} status */
  #showStatus({ problem }) {
    if (this.#modelProblem === problem?.message) return;
    this.#modelProblem = problem?.message;
    this.#setup.replaceChildren(...(problem ? [setupNotice(problem, () => this.#checkModel())] : []));
  }
}
