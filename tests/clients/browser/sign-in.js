// What the scripts that connect by OAuth share: the official client up to its 401, and the provider's pages.

import { once } from "node:events";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { authProviderOver } from "../connect.js";
import { byKeyboard } from "./launch.js";

export const outcomeOf = (promise) =>
  promise.catch((error) => (error instanceof UnauthorizedError ? "unauthorized" : `${error}`));

/** `kept.page` is where it sends its person, and `allow(page)` presses Allow there and gives the connected client. */
export async function oauthClient(url) {
  const callback = createServer((_, response) => response.end("Connected")).listen(0, "127.0.0.1").unref();
  await once(callback, "listening");
  const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;

  const kept = {};
  const authProvider = authProviderOver(kept, redirectUrl);
  const newTransport = () => new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { authProvider });
  const info = { name: "toolgate-tests", version: "1" };
  const newClient = () => new Client(info, { versionNegotiation: { mode: "auto" } });
  const first = newTransport();
  const atFirst = await outcomeOf(newClient().connect(first));

  async function allow(page) {
    await byKeyboard(page.getByRole("button", { name: "Allow" }));
    await page.waitForURL(`${redirectUrl}?*`);
    await first.finishAuth(new URL(page.url()).searchParams);
    const client = newClient();
    await client.connect(newTransport());
    return client;
  }
  return { kept, atFirst, allow };
}

export async function signInAtProvider(page, login) {
  const press = (name) => byKeyboard(page.getByRole("button", { name }));
  await press("Continue with single sign-on");
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await press("Sign-in");
  await press("Continue");
}
