// The official TypeScript client parks a delete, and its person approves it from the elicited link, by keyboard.
// usage: TOOLGATE_TOKEN=… TOOLGATE_COOKIE=NAME=VALUE node browser/approve.js URL CALL. Prints what they saw, as JSON.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { byKeyboard, inBrowser, screenshots } from "./launch.js";

const [url, call] = [process.argv[2], JSON.parse(process.argv[3])];
const client = new Client(
  { name: "toolgate-tests", version: "1" },
  { versionNegotiation: { mode: "auto" }, capabilities: { elicitation: { url: {} } } },
);
const requestInit = { headers: { authorization: `Bearer ${process.env.TOOLGATE_TOKEN}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));

const seen = { links: [] };

/** Makes the call, and answers its elicitation with `action`. */
async function callAnd(action, whenAsked = () => {}) {
  client.setRequestHandler("elicitation/create", ({ params }) => {
    seen.links.push(params.url);
    whenAsked(params.url);
    return { action };
  });
  seen[action] = (await client.callTool(call)).structuredContent;
}

await callAnd("decline");
await callAnd("cancel");

await inBrowser(async (page) => {
  const [name, value] = process.env.TOOLGATE_COOKIE.split("=");
  await page.context().addCookies([{ name, value, url }]);
  const open = async (name) => {
    await byKeyboard(page.getByRole("link", { name }));
    await page.getByRole("heading", { name }).waitFor();
  };
  const sessions = async () => (await page.context().cookies()).filter((cookie) => cookie.name === name);
  const workspace = async () => (await sessions())[0].value.split(".")[1];

  const asked = Promise.withResolvers();
  const approve = async () => {
    await page.goto(await asked.promise);
    await page.keyboard.press("Tab");
    seen.firstStop = await page.locator(":focus").innerText();
    await page.keyboard.press("Enter");
    seen.card = await page.getByRole("article").innerText();
    await screenshots(page, "approval");
    await byKeyboard(page.getByRole("button", { name: "Approve" }));
    seen.ending = await page.getByRole("status").innerText();
  };
  await Promise.all([callAnd("accept", asked.resolve), approve()]);
  await screenshots(page, "approved");
  client.setRequestHandler("elicitation/create", () => ({ action: "decline" }));
  seen.repeat = (await client.callTool(call)).structuredContent;

  seen.workspaces = [await workspace()];
  await byKeyboard(page.locator("header summary"));
  await screenshots(page, "switcher");
  await byKeyboard(page.getByRole("button", { name: "acme" }));
  await page.getByRole("heading", { name: "Approvals" }).waitFor();
  seen.workspaces.push(await workspace());

  await open("Connections");
  await screenshots(page, "connections");
  await open("Credentials");
  await screenshots(page, "credentials");
  await byKeyboard(page.getByRole("button", { name: "Sign out" }));
  await page.waitForURL("**/console/sign-in");
  seen.cookies = await sessions();
});
console.log(JSON.stringify(seen));
await client.close();
