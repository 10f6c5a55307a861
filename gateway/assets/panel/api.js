// Requests to the assistant API, with a token from the app's backend or else the console's cookie.

/** @import { RunEvent } from "./types.js" */

/** Longer than any wait of the gateway's own, but for a run's stream. */
const TIMEOUT_MS = 45_000;

export class ApiError extends Error {
  /**
   * @param {string} reason
   * @param {string} [message]
   * @param {number} [retryAfterMs]
   */
  constructor(reason, message = "", retryAfterMs = undefined) {
    super(message);
    this.reason = reason;
    this.retryAfterMs = retryAfterMs;
  }

  /** @param {unknown} error */
  static from(error) {
    if (error instanceof ApiError) return error;
    console.error(error);
    return new ApiError("outcome_unknown");
  }

  /** Whether the request may have been carried out all the same. */
  get isUnsure() {
    return this.reason === "connection_lost" || this.reason === "outcome_unknown";
  }
}

export class Api {
  #base;
  #host;
  #token = "";
  #renewAt = 0;
  /** @type {number | undefined} */
  #clockOffset;

  /**
   * @param {URL} base
   * @param {Element} host has the attributes `token-url` and `token-headers`
   */
  constructor(base, host) {
    this.#base = base;
    this.#host = host;
  }

  /** The gateway's time, since this computer's clock may be wrong. */
  get now() {
    return Date.now() + (this.#clockOffset ?? 0);
  }

  /** Whether a request would first ask the app for a token, which may prolong the app's session. */
  get needsToken() {
    return this.#host.hasAttribute("token-url") && Date.now() >= this.#renewAt;
  }

  /** Has the next request get a new token, so that it fails if the person has signed out of the app. */
  forgetToken() {
    this.#renewAt = 0;
  }

  /**
   * Gives the JSON of a successful answer, or throws an ApiError.
   * @param {"GET" | "POST" | "DELETE"} method
   * @param {string} path
   */
  async json(method, path) {
    const response = await this.#request(path, { method, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.json().catch(() => Promise.reject(new ApiError("connection_lost")));
  }

  /**
   * Streams a run, up to its final event.
   * @param {object} input
   * @param {AbortSignal} signal
   * @returns {AsyncGenerator<RunEvent>}
   */
  async *run(input, signal) {
    this.forgetToken();
    const response = await this.#request("messages", { method: "POST", body: JSON.stringify(input), signal });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (;;) {
      const text = (await reader?.read().catch(() => null))?.value;
      if (text === undefined) throw new ApiError("connection_lost");
      const lines = (unfinished + text).split("\n");
      unfinished = lines.pop() ?? "";
      // The gateway writes each event on one line.
      for (const line of lines.filter((line) => line.startsWith("data:"))) {
        const event = JSON.parse(line.slice("data:".length));
        if (event.type === "RUN_ERROR") throw new ApiError(event.code, event.message);
        yield event;
        if (event.type === "RUN_FINISHED") return;
      }
    }
  }

  /**
   * @param {string} path
   * @param {RequestInit} request
   */
  async #request(path, request) {
    const tokenUrl = this.#host.getAttribute("token-url");
    if (tokenUrl && this.needsToken) await this.#renew(tokenUrl);
    let response = await this.#send(path, request, tokenUrl);
    // A 401 comes before any input is read, so sending again repeats nothing.
    if (response.status === 401 && tokenUrl) {
      await this.#renew(tokenUrl);
      response = await this.#send(path, request, tokenUrl);
    }
    if (response.ok) {
      this.#clockOffset ??= Date.parse(response.headers.get("date") ?? "") - Date.now() || 0;
      return response;
    }
    if (response.status === 401) throw new ApiError(tokenUrl ? "unauthenticated" : "no_cookie");
    const { error, retryAfterMs } = await response.json().catch(() => ({}));
    // Any other body is a proxy's, which cannot say how far the request got.
    throw new ApiError(error?.reason ?? "connection_lost", error?.message, retryAfterMs);
  }

  /**
   * @param {string} path
   * @param {RequestInit} request
   * @param {string | null} tokenUrl
   */
  async #send(path, request, tokenUrl) {
    const headers = new Headers(request.body ? { "content-type": "application/json" } : {});
    if (tokenUrl) headers.set("authorization", `Bearer ${this.#token}`);
    const credentials = tokenUrl ? "omit" : "same-origin";
    return fetch(new URL(path, this.#base), { ...request, headers, credentials }).catch(() => {
      // A browser does not tell a page whether the network failed or its origin was refused.
      throw new ApiError(this.#clockOffset === undefined ? "never_reached" : "connection_lost");
    });
  }

  /** @param {string} url */
  async #renew(url) {
    const headers = JSON.parse(this.#host.getAttribute("token-headers") ?? "{}");
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(url, { method: "POST", headers, cache: "no-store", signal }).catch(() => null);
    if (response?.status === 403) throw new ApiError("admin_only");
    const answer = response?.ok ? await response.json().catch(() => null) : null;
    if (typeof answer?.token !== "string") {
      // Many apps send a visitor who is signed out to their sign-in page.
      throw new ApiError(response?.status === 401 || response?.redirected ? "signed_out" : "no_token");
    }
    this.#token = answer.token;
    // Renew the token at half its lifetime, so that it does not expire in the middle of a request.
    this.#renewAt = Date.now() + ((answer.expiresIn ?? 0) * 1000) / 2;
  }
}
