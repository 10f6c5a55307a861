// The official TypeScript client goes from a 401 to a call while its person signs in and consents, by keyboard. It
// then refreshes, and is revoked.
// usage: node browser/oauth.js URL LOGIN WORKSPACE. Prints what it saw, as JSON.

import { once } from "node:events";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { authProviderOver } from "../connect.js";
import { byKeyboard, inBrowser, screenshots } from "./launch.js";

const [url, login, workspace] = process.argv.slice(2);
const callback = createServer((_, response) => response.end("Connected")).listen(0, "127.0.0.1");
await once(callback, "listening");
const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;

const kept = {};
const authProvider = authProviderOver(kept, redirectUrl);
const newTransport = () => new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { authProvider });
const newClient = () => new Client({ name: "toolgate-tests", version: "1" }, { versionNegotiation: { mode: "auto" } });
const outcomeOf = (promise) => promise.catch((error) => (error instanceof UnauthorizedError ? "unauthorized" : `${error}`));

const first = newTransport();
const seen = { atFirst: await outcomeOf(newClient().connect(first)) };

await inBrowser(async (page) => {
  const press = (role, name) => byKeyboard(page.getByRole(role, { name }));
  await page.goto(kept.page);
  await press("button", "Continue with single sign-on");
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await press("button", "Sign-in");
  await press("button", "Continue");

  // The provider remembers them, and must ask all the same.
  await press("button", "Not you? Sign out");
  await press("button", "Continue with single sign-on");
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await press("button", "Sign-in");
  await press("button", "Continue");

  await page.getByRole("button", { name: "Allow" }).waitFor();
  await screenshots(page, "consent-many");
  await press("link", new RegExp(`^${workspace}$`));
  await page.waitForURL(/grant=read/);
  await press("link", "full");
  await page.waitForURL(/grant=full/);
  await screenshots(page, "consent");
  await press("link", "content");
  await page.waitForURL(/grant=content/);
  seen.named = (await page.locator(".reach code").allTextContents()).sort();
  await press("button", "Allow");
  await page.waitForURL(`${redirectUrl}?*`);
  await first.finishAuth(new URL(page.url()).searchParams);

  const client = newClient();
  await client.connect(newTransport());
  const call = () => outcomeOf(client.callTool({ name: "get_page" }).then((result) => result.structuredContent));
  seen.listed = (await client.listTools()).tools.map((tool) => tool.name).sort();
  seen.called = await call();

  // The gateway answers this as it answers an expired token.
  const spent = kept.tokens.refresh_token;
  kept.tokens.access_token = "tg_expired";
  seen.afterRefresh = await call();
  seen.rotated = kept.tokens.refresh_token !== spent;

  await page.goto(`${url}/console/connections?workspace=${workspace}`);
  await press("button", "Revoke Desktop client");
  await page.getByText("Its next call will fail").waitFor();
  seen.afterRevoking = await call();
  await client.close();
});

callback.close();
console.log(JSON.stringify(seen));
