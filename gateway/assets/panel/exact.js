// Shows arguments as they are. They are never parsed, since that would round 64-bit numbers.

const TOKEN = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/gs;
/** Controls, format and direction marks, odd spaces, and whatever else a font draws as nothing. */
const INVISIBLE = /((?:(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;
const PICTURE = /\p{Extended_Pictographic}(?:\p{Emoji_Modifier}|\uFE0E|\uFE0F)?/u.source;
const KEYCAP = /[0-9#*]\uFE0F\u20E3/u.source;
/** Tags can spell any text unseen, so only the three flags that are made of them count. */
const TAG_FLAGS = ["gbeng", "gbsct", "gbwls"].map((region) => {
  const tags = [...region].map((letter) => 0xe0000 + letter.charCodeAt(0));
  return String.fromCodePoint(0x1f3f4, ...tags, 0xe007f);
});
/** Arabic to Sinhala, whose words are spelt with a joiner between two letters. */
const LETTER = /(?![\p{C}\p{Z}])[\u0600-\u0DFF]/u.source;
const JOINER = `(?<=${LETTER})[\\u200C\\u200D](?=${LETTER})`;
/** The selectors and joiners within a well-formed emoji or such a word are passed over, since they show in it. */
const EMOJI_OR_INVISIBLE = new RegExp(
  [...TAG_FLAGS, KEYCAP, JOINER, `${PICTURE}(?:\\u200D${PICTURE})*`, INVISIBLE.source].join("|"),
  "gu",
);

/**
 * Lays out JSON text, changing only the white space between its tokens.
 * @param {string} json
 */
export function indent(json) {
  let [depth, text] = [0, ""];
  const newLine = () => `\n${"  ".repeat(Math.max(depth, 0))}`;
  for (const [token] of json.matchAll(TOKEN)) {
    if (token === "{" || token === "[") {
      depth += 1;
      text += token + newLine();
    } else if (token === "}" || token === "]") {
      depth -= 1;
      text += newLine() + token;
    } else if (token === ",") {
      text += token + newLine();
    } else {
      text += token === ":" ? ": " : token;
    }
  }
  return text;
}

/**
 * The members of a JSON object, each as its name and its value. A string is decoded, and all else stays as written.
 * @param {string} json
 */
export function members(json) {
  /** @type {string[][]} */
  const found = [];
  let depth = 0;
  for (const [token] of json.trimStart().startsWith("{") ? json.matchAll(TOKEN) : []) {
    if (token === "}" || token === "]") depth -= 1;
    if (depth === 0 ? token === "{" : depth === 1 && token === ",") found.push([]);
    else if (depth > 0) found.at(-1)?.push(token);
    if (token === "{" || token === "[") depth += 1;
  }
  const spaced = (/** @type {string} */ token) => (token === "," || token === ":" ? `${token} ` : token);
  return found.map(([name = "", , ...value]) => [name, value.map(spaced).join("")].map(decoded));
}

/** @param {string} json */
function decoded(json) {
  try {
    return json.startsWith('"') ? String(JSON.parse(json)) : json;
  } catch {
    return json;
  }
}

/**
 * Splits text into visible parts and, at each odd index, invisible characters as JSON escapes.
 * @param {string} text
 */
export function reveal(text) {
  const parts = [];
  let at = 0;
  for (const { 1: invisible, index } of text.matchAll(EMOJI_OR_INVISIBLE)) {
    if (!invisible) continue;
    parts.push(text.slice(at, index), escaped(invisible));
    at = index + invisible.length;
  }
  return [...parts, text.slice(at)];
}

/**
 * Splits a destination into plain ASCII and each other character. Unlike in other text, a line break and a joiner are
 * always escaped: each makes it another address.
 * @param {string} value
 */
export function spell(value) {
  return value.split(/([^ -~])/u).map((text, index) => {
    if (index % 2 === 0) return { kind: "plain", text };
    return text === "\n" || INVISIBLE.test(text) ? { kind: "hidden", text: escaped(text) } : { kind: "foreign", text };
  });
}

/** @param {string} text */
function escaped(text) {
  return text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
