// A line to the test that started this script, for what only an operator can do.

import { createInterface } from "node:readline";

let answers;

/** Has the test carry out a request, and gives its answer. */
export async function ask(name, value = null) {
  console.log(JSON.stringify({ [name]: value }));
  answers ??= createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  // Between requests, the open pipe must not keep the script from ending.
  process.stdin.ref();
  const answer = await answers.next();
  process.stdin.unref();
  return JSON.parse(answer.value);
}

/** What the log has of a tool or a kind of change, oldest first. */
export async function logged(tool) {
  const lines = (await ask("operate", `audit list --json --tool ${tool}`)).split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line)).reverse();
}
