// Requests to the assistant API, with a token from the app's backend or else the console's cookie.

/** @import { RunEvent } from "./types.js" */

export class ApiError extends Error {
  /**
   * @param {string} reason
   * @param {string} message
   * @param {number} [retryAfterMs]
   */
  constructor(reason, message, retryAfterMs) {
    super(message);
    this.reason = reason;
    this.retryAfterMs = retryAfterMs;
  }
}

export class Api {
  #base;
  #host;
  #token = "";
  #renewAt = 0;

  /**
   * @param {URL} base
   * @param {Element} host has the attributes `token-url` and `token-headers`
   */
  constructor(base, host) {
    this.#base = base;
    this.#host = host;
  }

  /**
   * Gives a successful answer, or throws an ApiError.
   * @param {string} path
   * @param {object} [body]
   */
  async request(path, body) {
    const tokenUrl = this.#host.getAttribute("token-url");
    if (tokenUrl && Date.now() >= this.#renewAt) await this.#renew(tokenUrl);
    let response = await this.#send(path, body, tokenUrl);
    // A 401 comes before any input is read, so sending again repeats nothing.
    if (response.status === 401 && tokenUrl) {
      await this.#renew(tokenUrl);
      response = await this.#send(path, body, tokenUrl);
    }
    if (response.ok) return response;
    if (response.status === 401 && !tokenUrl)
      throw new ApiError("unauthenticated", "sign in to toolgate's console first");
    const { error, retryAfterMs } = await response.json().catch(() => ({}));
    throw new ApiError(error?.reason ?? "", error?.message ?? `toolgate answered ${response.status}`, retryAfterMs);
  }

  /**
   * Streams a run, up to its final event.
   * @param {object} input
   * @returns {AsyncGenerator<RunEvent>}
   */
  async *run(input) {
    const reader = (await this.request("messages", input)).body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (;;) {
      const text = (await reader?.read().catch(() => null))?.value;
      if (text === undefined) throw new ApiError("connection_lost", "the connection was lost; an action may have run");
      const lines = (unfinished + text).split("\n");
      unfinished = lines.pop() ?? "";
      // The gateway writes each event on one line.
      for (const line of lines.filter((line) => line.startsWith("data:"))) {
        const event = JSON.parse(line.slice("data:".length));
        yield event;
        if (event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") return;
      }
    }
  }

  /**
   * @param {string} path
   * @param {object | undefined} body
   * @param {string | null} tokenUrl
   */
  async #send(path, body, tokenUrl) {
    const headers = new Headers(body && { "content-type": "application/json" });
    if (tokenUrl) headers.set("authorization", `Bearer ${this.#token}`);
    const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
    return fetch(new URL(path, this.#base), { ...request, credentials: tokenUrl ? "omit" : "same-origin" }).catch(
      () => {
        // A browser does not tell a page whether the network failed or its origin was refused.
        throw new ApiError("connection_lost", `the assistant cannot be reached, or does not allow ${location.origin}`);
      },
    );
  }

  /** @param {string} url */
  async #renew(url) {
    const headers = JSON.parse(this.#host.getAttribute("token-headers") ?? "{}");
    const response = await fetch(url, { method: "POST", headers, cache: "no-store" }).catch(() => null);
    if (response?.status === 403) throw new ApiError("admin_only", "the app gives this user no token");
    if (response?.status === 401) throw new ApiError("unauthenticated", "you are signed out; sign in again");
    const answer = response?.ok ? await response.json().catch(() => null) : null;
    if (typeof answer?.token !== "string") {
      throw new ApiError("no_token", `this app gave no token for the assistant (${response?.status ?? "no answer"})`);
    }
    this.#token = answer.token;
    // Renew the token at half its lifetime, so that it does not expire in the middle of a run.
    this.#renewAt = Date.now() + ((answer.expiresIn ?? 0) * 1000) / 2;
  }
}
