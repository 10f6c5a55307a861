// Parses the Markdown that models write, finished or not. HTML and images stay text, and a link shows its address.

/** @import { Piece } from "./types.js" */

/** Anything nested deeper stays text. */
const MAX_DEPTH = 8;
const FENCE = /^ {0,3}(`{3,}(?!.*`)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[-|: ]+$/;
// Every span has a longest length, so that marks which never close cost linear time.
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,999}?)\k<ticks>/,
    /(?<image>!?)\[(?<label>[^[\]\n]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})\)/,
    /(?<address>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?)\]'"*_])/,
    /\*\*(?<strong>\S.{0,999}?)(?<=\S)\*\*(?!\*)/,
    /~~(?<del>\S.{0,999}?)(?<=\S)~~/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_].{0,999}?)(?<=[^\s*])\k<mark>(?![\w*])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/** @param {string} text */
export function parse(text) {
  return blocks(text.split(/\r\n?|\n/), 0);
}

/**
 * @param {string[]} lines
 * @param {number} depth
 * @returns {Piece[]}
 */
function blocks(lines, depth) {
  if (depth > MAX_DEPTH) return [lines.join("\n")];
  /** @type {Piece[]} */
  const found = [];
  let at = 0;
  /** @param {(line: string) => unknown} belongs */
  const takeWhile = (belongs) => {
    const from = at;
    while (at < lines.length && belongs(lines[at])) at += 1;
    return lines.slice(from, at);
  };
  const atTable = () => lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");

  while (at < lines.length) {
    const line = lines[at];
    const [fence, heading, item] = [FENCE, HEADING, ITEM].map((pattern) => pattern.exec(line));
    if (!line.trim()) {
      at += 1;
    } else if (fence) {
      at += 1;
      found.push({ tag: "pre", children: [takeWhile((next) => !next.trimStart().startsWith(fence[1])).join("\n")] });
      at += 1;
    } else if (heading) {
      at += 1;
      // The panel's own heading is an h2.
      found.push({ tag: `h${Math.min(heading[1].length + 2, 6)}`, children: inline(heading[2]) });
    } else if (RULE.test(line)) {
      at += 1;
      found.push({ tag: "hr", children: [] });
    } else if (QUOTE.test(line)) {
      const quoted = takeWhile((next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
      found.push({ tag: "blockquote", children: blocks(quoted, depth + 1) });
    } else if (item) {
      const [children, inner] = [/** @type {Piece[]} */ ([]), " ".repeat(item[1].length + 2)];
      for (let next; (next = ITEM.exec(lines[at] ?? "")) && !next[2] === !item[2];) {
        const [first, margin] = [lines[at++].slice(next[0].length), new RegExp(`^ {0,${next[0].length}}`)];
        const rest = takeWhile((more) => !more.trim() || more.startsWith(inner)).map((more) =>
          more.replace(margin, ""),
        );
        children.push({ tag: "li", children: blocks([first, ...rest], depth + 1) });
      }
      found.push(item[2] ? { tag: "ol", start: Number(item[2]), children } : { tag: "ul", children });
    } else if (atTable()) {
      at += 2;
      const rows = takeWhile((next) => next.includes("|")).map((next) => row(next, "td"));
      found.push({ tag: "table", children: [row(line, "th"), ...rows] });
    } else {
      at += 1;
      const rest = takeWhile(
        (next) => next.trim() && !atTable() && ![FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(next)),
      );
      found.push({ tag: "p", children: inline([line, ...rest].join("\n")) });
    }
  }
  return found;
}

/**
 * @param {string} line
 * @param {string} tag
 */
function row(line, tag) {
  const cells = line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/);
  return { tag: "tr", children: cells.map((cell) => ({ tag, children: inline(cell.trim()) })) };
}

/**
 * @param {string} text
 * @returns {Piece[]}
 */
function inline(text, depth = 0) {
  if (depth > MAX_DEPTH) return [text];
  /** @type {Piece[]} */
  const found = [];
  let at = 0;
  for (const match of text.matchAll(INLINE)) {
    const { escaped, code, image, label, target, address, strong, del, em } = match.groups ?? {};
    const anchor = image ? null : link(target ?? address);
    found.push(text.slice(at, match.index));
    at = match.index + match[0].length;
    if (code) found.push({ tag: "code", children: [code] });
    else if (anchor && label && label !== target) found.push(`${label} (`, anchor, ")");
    else if (anchor) found.push(anchor);
    else if (strong ?? del ?? em)
      found.push({ tag: strong ? "strong" : del ? "del" : "em", children: inline(strong ?? del ?? em, depth + 1) });
    else found.push(escaped ?? match[0]);
  }
  return [...found, text.slice(at)].filter((piece) => piece !== "");
}

/**
 * Its text is the address as the browser reads it, so a look-alike host shows as Punycode. A relative one must
 * stay on the page's origin.
 * @param {string | undefined} address
 */
function link(address) {
  if (!address || !URL.canParse(address, location.href)) return null;
  const { origin, protocol, username, password, href } = new URL(address, location.href);
  if (!URL.canParse(address) && origin !== location.origin) return null;
  // A name before an @ can pose as the host.
  return ["http:", "https:"].includes(protocol) && !username && !password ? { tag: "a", href, children: [href] } : null;
}
