// Shows arguments as they are. They are never parsed, since that would round 64-bit numbers.

const TOKEN = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/gs;
/** Controls, format and direction marks, odd spaces, and whatever else a font draws as nothing. */
const INVISIBLE = /((?:(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;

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
 * Splits text into visible parts and, at each odd index, invisible characters as JSON escapes.
 * @param {string} text
 */
export function reveal(text) {
  /** @param {string} unit */
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.split(INVISIBLE).map((part, index) => (index % 2 ? part.split("").map(escape).join("") : part));
}
