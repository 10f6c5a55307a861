// Says that the assistant has no model it can use, and how to give it one.

import { ApiError } from "./api.js";
import { button, element, sentence } from "./dom.js";
import { icon } from "./icons.js";
import { ofFailure } from "./words.js";

/** @import { Failure } from "./types.js" */

const EXAMPLE = `assistant:
  model:
    api: openai-chat
    url: http://127.0.0.1:11434/v1
    name: your-model`;

/**
 * @param {Failure} problem
 * @param {() => Promise<unknown>} check asks again
 */
export function setupNotice({ message }, check) {
  const isMissing = message.startsWith("no model is set");
  const advice = [
    element("p", {}, sentence("Name one in the manifest, and run `toolgate apply`.")),
    element("pre", {}, EXAMPLE),
  ];
  const said = element("small", { role: "status" });
  const again = button("Check again", async () => {
    said.textContent = "Checking…";
    const failure = await check().then(() => undefined, ApiError.from);
    said.replaceChildren(sentence(failure ? ofFailure(failure.reason, failure.message) : "No model is ready yet."));
  });
  return element(
    "div",
    { class: "setup" },
    icon("spark"),
    element("h3", {}, isMissing ? "The assistant has no model yet" : "The assistant cannot use its model"),
    isMissing ? element("slot", { name: "no-model" }, ...advice) : element("p", {}, sentence(message)),
    element("div", { class: "ending" }, again, said),
  );
}
