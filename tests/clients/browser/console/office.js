// What the console's tests share: people who sign in, and their clients.

import { checkPage } from "../accessibility.js";
import { ask } from "../ask.js";
import { withLatency } from "../launch.js";

export const url = process.argv[2];
export const toolgate = (line) => ask("operate", line);
export const signInLink = async (user) => (await toolgate(`sign-in-link ${user}`)).trim();
export const check = (page, name) => process.argv[3] === "check" && checkPage(page, name);
export const button = (page, name) => page.getByRole("button", { name });
export const link = (page, name) => page.getByRole("link", { name });
export const heading = (page, name) => page.getByRole("heading", { name }).first().waitFor();
export const said = (page, words) => page.getByRole("status").filter({ hasText: words }).waitFor();
export const open = (page, path) => page.goto(`${url}/console/${path}`);

/** A tab whose every answer is 200 ms late. */
export async function slowTab(context) {
  const page = await context.newPage();
  await withLatency(page);
  return page;
}

export async function signIn(page, user) {
  await page.goto(await signInLink(user));
  await button(page, "Sign in").press("Enter");
  await button(page, "Sign out").waitFor();
}

export async function newToken(user, label) {
  return JSON.parse(await toolgate(`token create --json --scope full --user ${user} --label ${label}`));
}

/** Gives the object that a call is answered with. */
export async function call({ token }, name, args) {
  const answer = await fetch(`${url}/mcp`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } }),
  });
  return (await answer.json()).result?.structuredContent;
}

export const park = async (client, name, args) => (await call(client, name, args)).approvalUrl;

/** Registers a client, and gives the address to which it would send its person. */
export async function consentPage(name) {
  const redirect_uri = `${await ask("appUrl")}/connected`;
  const registered = await fetch(`${url}/register`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ client_name: name, redirect_uris: [redirect_uri], application_type: "native" }),
  });
  const { client_id } = await registered.json();
  const terms = { response_type: "code", code_challenge: "A".repeat(43), code_challenge_method: "S256" };
  return `${url}/authorize?${new URLSearchParams({ ...terms, client_id, redirect_uri, resource: `${url}/mcp` })}`;
}
