// The panel's pure parts: Markdown, the exact JSON of a card, and its words for what went wrong.

import assert from "node:assert/strict";
import { test } from "node:test";
import { indent, members, reveal } from "../../gateway/assets/panel/exact.js";
import { parse } from "../../gateway/assets/panel/markdown.js";
import { ofFailure, plain } from "../../gateway/assets/panel/words.js";

globalThis.location = new URL("https://cms.example/admin/pages/3");

const write = (piece) => (typeof piece === "string" ? piece : `${piece.tag}{${piece.children.map(write).join("")}}`);
const walk = (pieces) => pieces.flatMap((piece) => (typeof piece === "string" ? [] : [piece, ...walk(piece.children)]));

test("Markdown becomes a tree", () => {
  for (const [text, tree] of [
    ["# Title\r\nA **bold *and* true** `a*b*c`", "h3{Title}p{A strong{bold em{and} true} code{a*b*c}}"],
    ["get_page_by_id, 2 * 3 * 4, \\*kept\\*", "p{get_page_by_id, 2 * 3 * 4, *kept*}"],
    ["- a\n  - b\n\n- c\n1. d", "ul{li{p{a}ul{li{p{b}}}}li{p{c}}}ol{li{p{d}}}"],
    ["Rows:\n| a | b |\n|---|--:|\n| 1 | x\\|y |", "p{Rows:}table{tr{th{a}th{b}}tr{td{1}td{x|y}}}"],
    ["> quoted\n\n---\n```js\n**open", "blockquote{p{quoted}}hr{}pre{**open}"],
    ["half **writ", "p{half **writ}"],
    ["[the bank](https://example.com/a_(b)).", "p{the bank (a{https://example.com/a_(b)}).}"],
    ["[Home](/admin) [next](4)", "p{Home (a{https://cms.example/admin}) next (a{https://cms.example/admin/pages/4})}"],
    ["See https://\u0435xample.com.", "p{See a{https://xn--xample-2of.com/}.}"],
  ]) {
    assert.equal(parse(text).map(write).join(""), tree);
  }
});

test("HTML, images and other links stay as they were written", () => {
  const links = [
    "javascript:alert(1)",
    "data:text/html,x",
    "//example.com",
    "/\\example.com",
    "https://bank.example@example.com",
  ];
  for (const text of [
    "<img src=x onerror=alert(1)>",
    "![x](https://example.com/x.png)",
    ...links.map((to) => `[x](${to})`),
  ]) {
    assert.deepEqual(parse(text), [{ tag: "p", children: [text] }]);
  }
});

test("any text parses, and each link shows its own web address", () => {
  const parts = [
    "*",
    "**",
    "_",
    "`",
    "```",
    "[a]",
    "(",
    ")",
    "!",
    "https://example.com",
    "javascript:",
    "\n",
    " ",
    "  ",
    "- ",
    "1. ",
    "> ",
    "|",
    "-",
    "#",
    "\\",
  ];
  let seed = 1;
  const pick = () => parts[(seed = (seed * 48271) % 2147483647) % parts.length];
  const texts = Array.from({ length: 2000 }, () => Array.from({ length: 40 }, pick).join(""));
  const anchors = walk([...texts, ...parts.map((part) => part.repeat(10_000))].flatMap(parse)).filter(
    ({ tag }) => tag === "a",
  );
  assert.ok(anchors.length > 100);
  for (const { href, children } of anchors) assert.deepEqual([href.slice(0, 8), children], ["https://", [href]]);
});

test("a preview keeps every token, and shows what is invisible", () => {
  const json = '{"id":9007199254740993,"a":[1.10,{}],"s":"x\\", {y}: \u202e\u00a0\u{e0041}é"}';
  const shown = reveal(indent(json)).join("");
  assert.equal(
    shown,
    '{\n  "id": 9007199254740993,\n  "a": [\n    1.10,\n    {}\n  ],\n  "s": "x\\", {y}: \\u202e\\u00a0\\udb40\\udc41é"\n}',
  );
  assert.deepEqual(JSON.parse(shown), JSON.parse(json));
});

test("a well-formed emoji raises no warning, and what hides beside one does", () => {
  const tags = (text) => String.fromCodePoint(...[...text].map((letter) => 0xe0000 + letter.charCodeAt(0)), 0xe007f);
  for (const emoji of ["❤️", "⭐️", "☺︎", "👩🏽‍🔧", "👨‍👩‍👧‍👦", "🏳️‍🌈", "❤️‍🔥", "🇳🇴", "1️⃣", `🏴${tags("gbsct")}`]) {
    assert.deepEqual(reveal(`a ${emoji}${emoji} b`), [`a ${emoji}${emoji} b`]);
  }
  assert.equal(reveal("\u0645\u06cc\u200c\u062e").length, 1);
  for (const [text, hidden] of [
    ["\u0645\u200c\u200c\u062e", "\\u200c\\u200c"],
    ["a\ufe0f", "\\ufe0f"],
    ["1\ufe0f", "\\ufe0f"],
    ["❤\ufe0f\ufe0f", "\\ufe0f"],
    ["❤\ufe01", "\\ufe01"],
    ["❤\ufe0f\u200da", "\\u200d"],
    ["a\u200d👍", "\\u200d"],
    ["👍\u200d\u200d👍", "\\u200d\\u200d"],
    [`🏴${tags("a")}`, "\\udb40\\udc61\\udb40\\udc7f"],
  ]) {
    assert.equal(reveal(text)[1], hidden, text);
  }
});

test("an object's members keep their numbers", () => {
  assert.deepEqual(members('{"id":9007199254740993, "a":[1,{"b":{}}],"s":"x\\", y","e":{}}'), [
    ["id", "9007199254740993"],
    ["a", '[1, {"b": {}}]'],
    ["s", 'x", y'],
    ["e", "{}"],
  ]);
  assert.deepEqual(["{}", "", "[1]"].flatMap(members), []);
});

test("no status or system error is left in what a person reads", () => {
  for (const [text, words] of [
    ['the app answered HTTP 409 Conflict: {"message":"it is locked"}', "the app refused it: it is locked"],
    ["the app answered HTTP 403 Forbidden to this user. It was not sent", "the app refused access. It was not sent"],
    ["the app answered HTTP 500 Internal Server Error. Check first", "the app failed. Check first"],
    ["the app answered HTTP 200, but reports a failure", "the app answered, but reports a failure"],
    ["Accepted, and not yet done (HTTP 202): wait.", "Accepted, and not yet done: wait."],
    ["`cms` could not be reached (Connection refused (os error 111)), so no", "`cms` could not be reached, so no"],
    ["The app has only accepted this call. Do not call it done.", "The app has only accepted this call."],
  ]) {
    assert.equal(plain(text), words);
  }
  assert.doesNotMatch(ofFailure("model_unreachable", "It could not be reached (os error 111)."), /111/);
  assert.equal(ofFailure("a_newer_code", "something else happened"), "Something else happened.");
});
