// One chat and its runs. A run goes on without this page, so whenever its stream is not there the transcript is read.

import { ApiError } from "./api.js";
import { Conversation } from "./conversation.js";
import { button, element } from "./dom.js";
import { problem } from "./outcome.js";
import { ofFailure } from "./words.js";

/** @import { Api } from "./api.js" */
/** @import { Frame, Question, RunInput, Transcript } from "./types.js" */

const FOLLOW_MS = 1000;
const SILENCE_MS = 20_000;
const REFRESH_MS = 20_000;
const LOST = "The connection to the assistant was lost, so this chat may be out of date. A call may have run.";

export class Chat {
  #api;
  #frame;
  #path;
  #progress = element("p", { class: "progress", role: "status" });
  #problem = element("div", { role: "alert" });
  /** @type {"idle" | "running" | "stopping"} */
  state = "idle";
  /** @type {AbortController | undefined} while a run that has started is being streamed */
  #stream;
  #runs = 0;
  #heardAt = 0;
  #readAt = 0;
  /** Whether the last try to read the transcript failed. */
  #isStale = false;
  /** The changes in a transcript are news to the app only once it has been read before. */
  #announces;

  /**
   * @param {string} id
   * @param {boolean} isNew
   * @param {Api} api
   * @param {Frame} frame
   */
  constructor(id, isNew, api, frame) {
    this.id = id;
    this.#api = api;
    this.#frame = frame;
    this.#path = `sessions/${encodeURIComponent(id)}`;
    this.#announces = isNew;
    this.conversation = new Conversation({
      sendChip: (text) => frame.sendChip(text),
      decide: (interruptId, payload) => this.#run({ resume: [{ interruptId, status: "resolved", payload }] }),
      retry: () => {
        frame.focus();
        this.#run({ retry: true });
      },
      changed: (change) => this.#announces && frame.changed(change),
    });
    this.node = element("div", { class: "chat" }, this.conversation.node, this.#progress, this.#problem);
  }

  /** Reads a stored chat for the first time. Throws if it cannot. */
  async open() {
    this.#show(await this.#read());
    this.#announces = true;
  }

  /**
   * @param {Question} question
   * @returns {Promise<boolean>} whether the chat has taken it
   */
  async ask({ id, content }) {
    const wasShown = this.conversation.hasQuestion(id);
    this.conversation.addQuestion(id, content);
    const isTaken = await this.#run({ messages: [{ id, content, role: "user" }] });
    if (!isTaken && !wasShown) this.conversation.removeQuestion(id);
    return isTaken;
  }

  async stop() {
    if (this.state === "idle") return;
    const run = this.#runs;
    this.#enter("stopping");
    try {
      await this.#api.json("POST", `${this.#path}/stop`);
    } catch (thrown) {
      const { reason, message } = ApiError.from(thrown);
      // A chat that does not exist yet is stopped as soon as its run has started.
      if (reason === "not_found" || run !== this.#runs || this.state !== "stopping") return;
      this.#enter("running");
      this.#report(`${ofFailure(reason, message)} The answer was not stopped.`);
    }
  }

  /** Gives up the stream, since a browser keeps only a few connections to one host. */
  leave() {
    this.#stream?.abort();
  }

  /** Catches up with what has happened elsewhere: in the console, or in another tab. */
  async refresh() {
    if (this.state !== "idle" || (this.conversation.isEmpty && !this.#isStale)) return;
    const run = this.#runs;
    this.#readAt = Date.now();
    try {
      const transcript = await this.#read();
      if (run === this.#runs && this.state === "idle") this.#show(transcript);
    } catch (thrown) {
      // After any other failure, a card's own buttons still find out how it stands.
      if (run === this.#runs && ApiError.from(thrown).reason === "not_found") this.#frame.gone(this);
    }
  }

  /** Brings up to date whatever changes with time or with the page. */
  update() {
    const isBusy = this.state !== "idle";
    this.conversation.update({ isBusy, isUnsaved: this.#frame.page().unsaved, now: this.#api.now });
    const words = this.#progressWords();
    if (this.#progress.textContent !== words) this.#progress.textContent = words;
    const isDue = (this.#isStale || this.conversation.hasOpenCards) && Date.now() - this.#readAt >= REFRESH_MS;
    if (isDue && !document.hidden && !this.#api.needsToken) this.refresh();
  }

  /** @returns {Promise<Transcript>} */
  #read() {
    return this.#api.json("GET", `${this.#path}/messages`);
  }

  #progressWords() {
    const isInCall = this.conversation.hasCallInFlight;
    if (this.state === "stopping") {
      return isInCall ? "Stopping. A call has already been sent, so its result is awaited." : "Stopping…";
    }
    if (this.state === "idle" || Date.now() - this.#heardAt < SILENCE_MS) return "";
    if (isInCall) return "The app has not answered for a while. It may still do so.";
    const what = this.#stream ? "The model has said nothing for a while." : "This is taking longer than usual.";
    return `${what} You can keep waiting, or stop it.`;
  }

  /**
   * @param {RunInput} input
   * @returns {Promise<boolean>} whether the chat has taken its message
   */
  async #run(input) {
    if (this.state !== "idle") return false;
    const wasStale = this.#isStale;
    this.#begin();
    this.#isStale = false;
    this.#problem.replaceChildren();
    const { hasStarted, hasNews, failure } = await this.#streamRun(input);
    const mayHaveRun = hasStarted || Boolean(failure?.isUnsure);
    const stored = mayHaveRun && (failure || !hasNews) ? await this.#follow() : undefined;
    const question = input.messages?.[0];
    const isTaken = stored && question ? stored.messages.some(({ id }) => id === question.id) : hasStarted;
    this.#end();
    if (failure && !mayHaveRun) this.#refused(failure, wasStale);
    else if (failure && !this.#isStale && !isShown(failure, stored, input, isTaken)) {
      this.#report(ofFailure(failure.reason, failure.message));
    }
    return isTaken;
  }

  /** @param {RunInput} input */
  async #streamRun({ retry, ...input }) {
    const forwardedProps = { ...this.#frame.page(), retry, keepRunning: true };
    const body = { ...input, threadId: this.id, runId: String(this.#runs), forwardedProps };
    const stream = new AbortController();
    /** @type {{ hasStarted: boolean, hasNews: boolean, failure?: ApiError }} */
    const outcome = { hasStarted: false, hasNews: false };
    try {
      for await (const event of this.#api.run(body, stream.signal)) {
        this.#heardAt = Date.now();
        outcome.hasNews ||= event.type === "TEXT_MESSAGE_CONTENT" || event.type === "TOOL_CALL_START";
        if (event.type === "RUN_STARTED") {
          [outcome.hasStarted, this.#stream] = [true, stream];
          this.conversation.showUnfinished(undefined);
          if (input.resume) this.conversation.replyTo(input.resume[0].interruptId);
          if (this.state === "stopping") this.stop();
          if (!this.node.isConnected) this.leave();
        }
        this.conversation.apply(event);
        if (event.type !== "TEXT_MESSAGE_CONTENT") this.#frame.update();
      }
    } catch (thrown) {
      outcome.failure = ApiError.from(thrown);
    }
    this.#stream = undefined;
    return outcome;
  }

  /**
   * Reads the transcript until no run has the chat.
   * @returns {Promise<Transcript | undefined>} nothing if it cannot be read, or the chat does not exist
   */
  async #follow() {
    for (let length = -1; ; await new Promise((wake) => setTimeout(wake, FOLLOW_MS))) {
      try {
        const transcript = await this.#read();
        this.#draw(transcript);
        if (!transcript.running) return transcript;
        if (length !== transcript.messages.length) this.#heardAt = Date.now();
        length = transcript.messages.length;
      } catch (thrown) {
        const { reason, message } = ApiError.from(thrown);
        if (reason === "not_found") return undefined;
        [this.#isStale, this.#readAt] = [true, Date.now()];
        const words = reason === "signed_out" ? `${ofFailure(reason, message)} A call may have run.` : LOST;
        this.#report(words, button("Check again", () => this.refresh()));
        return undefined;
      }
    }
  }

  /** @param {Transcript} transcript read while this page has no run */
  #show(transcript) {
    this.#draw(transcript);
    if (!transcript.running) return this.#end();
    this.#begin();
    this.#follow().then((ended) => {
      // It may say that the chat is busy.
      if (ended) this.#problem.replaceChildren();
      this.#end();
    });
  }

  /** @param {Transcript} transcript */
  #draw(transcript) {
    if (this.#isStale && this.#problem.matches(":focus-within")) this.#frame.focus();
    if (this.#isStale) this.#problem.replaceChildren();
    [this.#isStale, this.#readAt] = [false, Date.now()];
    this.conversation.show(transcript);
    this.#frame.update();
  }

  #begin() {
    this.#runs += 1;
    this.#heardAt = Date.now();
    this.#enter("running");
  }

  #end() {
    this.conversation.endRun();
    this.#enter("idle");
  }

  /** @param {Chat["state"]} state */
  #enter(state) {
    this.state = state;
    this.#frame.update();
  }

  /**
   * @param {ApiError} failure of a request that was not taken up
   * @param {boolean} isStale whether the chat was out of date before it, and so still has to be read again
   */
  #refused({ reason, message, retryAfterMs }, isStale) {
    this.#isStale = isStale;
    if (retryAfterMs) return this.#frame.wait(retryAfterMs);
    const remedies = isStale ? [button("Check again", () => this.refresh())] : [];
    this.#report(`${ofFailure(reason, message)} Nothing was changed.`, ...remedies);
    if (reason === "busy") this.refresh();
  }

  /**
   * @param {string} words
   * @param {HTMLElement[]} remedies
   */
  #report(words, ...remedies) {
    this.#problem.replaceChildren(problem(words, ...remedies));
  }
}

/**
 * Whether the transcript says all that there is to say of a run's failure.
 * @param {ApiError} failure
 * @param {Transcript | undefined} stored
 * @param {RunInput} input
 * @param {boolean} isTaken
 */
function isShown(failure, stored, { resume: [decision] = [] }, isTaken) {
  if (!stored) return failure.reason === "stopped";
  if (!failure.isUnsure) return isTaken && stored.unfinished?.code === failure.reason;
  const card = stored.cards.find(({ id }) => id === decision?.interruptId);
  return card ? card.status !== "pending" : isTaken;
}
