// The official TypeScript client goes from a 401 to a call while its person signs in and consents, by keyboard. It
// then refreshes, and is revoked.
// usage: node browser/oauth.js URL LOGIN WORKSPACE. Prints what it saw, as JSON.

import { byKeyboard, inBrowser, screenshots } from "./launch.js";
import { oauthClient, outcomeOf, signInAtProvider } from "./sign-in.js";

const [url, login, workspace] = process.argv.slice(2);
const { kept, atFirst, allow } = await oauthClient(url);
const seen = { atFirst };

await inBrowser(async (page) => {
  const press = (role, name) => byKeyboard(page.getByRole(role, { name }));
  await page.goto(kept.page);
  await signInAtProvider(page, login);

  // The provider remembers them, and must ask all the same.
  await press("button", "Not you? Sign out");
  await signInAtProvider(page, login);

  await page.getByRole("button", { name: "Allow" }).waitFor();
  await screenshots(page, "consent-many");
  await press("link", new RegExp(`^${workspace}$`));
  await page.waitForURL(/grant=read/);
  await press("link", "full");
  await page.waitForURL(/grant=full/);
  await screenshots(page, "consent");
  await press("link", "content");
  await page.waitForURL(/grant=content/);
  seen.named = (await page.locator(".titles li").evaluateAll((all) => all.map((tool) => tool.title))).sort();

  const client = await allow(page);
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

console.log(JSON.stringify(seen));
