// Says what went wrong in a person's words. The API's own are for a model or a developer, and name HTTP statuses.

const UNREACHABLE = "The assistant cannot be reached right now.";
/** @type {Record<string, string>} by an error's reason or a run's code. Any other keeps its message. */
const FAILURES = {
  signed_out: "You are signed out of this app. Sign in again to go on.",
  no_cookie: "Sign in to toolgate's console first.",
  unauthenticated: "Your access to the assistant has ended. Sign in again to go on.",
  admin_only: "The assistant is not available to you.",
  no_token: UNREACHABLE,
  unavailable: UNREACHABLE,
  connection_lost: UNREACHABLE,
  outcome_unknown: UNREACHABLE,
  never_reached: "The assistant cannot be reached, or is not set up for this site.",
  origin: "The assistant is not set up for this site. An operator can add it with `--allow-origin`.",
  not_found: "This chat is gone. Start a new one.",
  busy: "This chat is still answering, perhaps in another tab.",
  stopped: "You stopped this answer.",
  hung_up: "This answer was left before it was finished.",
  no_model: "No model is set up, so there is no answer.",
  model_unreachable: "The model cannot be reached. Check that it is running.",
  model_rejected: "The model's provider refused the request. The assistant's log says why.",
  model_timed_out: "The model stopped answering.",
  model_cut_off: "The model's answer was cut off, and no call in it was run.",
};
const ANSWERED = /answered HTTP (\d{3})(?: (?:[A-Z][\w'-]*|<unknown status code>))*(?: to this user)?/g;
/** Sentences that tell the model how to behave. */
const TO_THE_MODEL = / ?(?:Do not call (?:it|this)|Say which|Never write|Check it before you call)[^.]*\./g;

/**
 * @param {string} code
 * @param {string} message
 */
export function ofFailure(code, message) {
  // An operator's pause is the one cause of `unavailable` that a person can act on.
  const isPaused = code === "unavailable" && message.includes("paused");
  return asSentence(isPaused ? message : (FAILURES[code] ?? (plain(message) || UNREACHABLE)));
}

/**
 * Rewords what the gate says of a call: an error, or a note on its result.
 * @param {string} text
 */
export function plain(text) {
  return text
    .replace("the object that this call acts on has to be read first, and ", "")
    .replace(ANSWERED, (_, status) => meaningOf(Number(status)))
    .replace(/: (\{.*\})/s, (whole, json) => (messageIn(json) ? `: ${messageIn(json)}` : whole))
    .replace(/ \(HTTP \d{3}\)/g, "")
    .replace(/(could not be reached) \((?:[^()]|\([^()]*\))*\)/g, "$1")
    .replace(/: [^:()]{0,200}\(os error \d+\)/g, "")
    .replace(/(?:ask an administrator, who|if the person has an account of their own at this app, they) can/, "you can")
    .replace("; the person can", "; you can")
    .replace(TO_THE_MODEL, "")
    .trim();
}

/**
 * The API's messages are clauses, with no capital or full stop.
 * @param {string} clause
 */
export function asSentence(clause) {
  return clause.replace(/^[a-z](?=[a-z']* )/, (letter) => letter.toUpperCase()).replace(/(?<![.!?])$/, ".");
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} status */
function meaningOf(status) {
  if (status === 401 || status === 403) return "refused access";
  if (status === 404 || status === 410) return "could not find it";
  if (status === 429) return "is busy";
  return status >= 500 ? "failed" : status >= 400 ? "refused it" : "answered";
}

/** @param {string} json */
function messageIn(json) {
  try {
    const { message, error, detail } = JSON.parse(json);
    return [message, error, error?.message, detail].find((words) => typeof words === "string");
  } catch {
    return undefined;
  }
}
