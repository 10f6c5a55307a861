// The other pages lead to the next step, and keep their buttons in reach whatever people have written.
// usage: node browser/console/pages.js URL [check]

import assert from "node:assert/strict";
import { ask } from "../ask.js";
import { byKeyboard, inBrowser } from "../launch.js";
import { button, call, check, consentPage, heading, link, open, said } from "./office.js";
import { signIn, signInLink, slowTab } from "./office.js";

const LONG_LABEL = "W".repeat(200);

async function assertInView(target) {
  const [{ x, y, width, height }, view] = [await target.boundingBox(), target.page().viewportSize()];
  assert.ok(x + width <= view.width && y >= 0 && y + height <= view.height, `${target} is at ${x}, ${y}`);
}

await inBrowser(async (first) => {
  const page = await slowTab(first.context());
  await first.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  const visit = async (name) => {
    await byKeyboard(link(page.getByRole("navigation", { name: "Console" }), name));
    await heading(page, name);
  };
  const copied = async (what) => {
    await byKeyboard(button(page, `Copy ${what}`));
    await button(page, `Copied ${what}`).waitFor();
    return page.evaluate(() => navigator.clipboard.readText());
  };
  await open(page, "tools");
  await check(page, "sign-in");
  await page.goto(await signInLink("admin"));
  await check(page, "sign-in-link");
  await signIn(page, "admin");

  await visit("Connections");
  await check(page, "connections-empty");
  await visit("Tokens");
  await page.getByLabel("User", { exact: true }).fill("ADMIN");
  await page.getByLabel("Label").fill(LONG_LABEL);
  await byKeyboard(button(page, "Create token"));
  const token = await page.getByLabel("Copy the new token").inputValue();
  await page.waitForLoadState();
  await check(page, "tokens");
  assert.equal(await copied("the token"), token);
  const { url, headers } = JSON.parse(await copied("the configuration")).mcpServers.toolgate;
  assert.deepEqual([url, headers], [`${process.argv[2]}/mcp`, { Authorization: `Bearer ${token}` }]);
  assert.equal((await call({ token }, "get_page", { id: 1 })).title, "Prices");
  for (const name of ["Tokens", "Connections"]) {
    await visit(name);
    const revoke = button(page, `Revoke ${LONG_LABEL}`);
    await page.evaluate(() => scrollTo(0, 150));
    await assertInView(revoke);
  }
  await check(page, "connections");

  await visit("Tools");
  await byKeyboard(page.getByRole("switch", { name: "create_page" }));
  await said(page, "switched off");
  await check(page, "tools");
  await visit("People");
  await check(page, "people");
  await open(page, "nothing");
  await check(page, "not-found");

  await page.goto(await consentPage("Desktop client"));
  await byKeyboard(link(page, "full"));
  await page.waitForURL(/grant=full/);
  await page.setViewportSize({ width: 360, height: 640 });
  await assertInView(button(page, "Allow"));
  await assertInView(page.getByText("It could make changes"));
  assert.match(await page.locator("#person-approves").innerText(), /Deleting page/);
  await page.setViewportSize({ width: 1200, height: 800 });
  await check(page, "consent");

  await ask("moveApp");
  await open(page, "credentials");
  await said(page, "the app's address has changed");
  await check(page, "credentials-out-of-date");
  await byKeyboard(button(page, "Remove"));
  await said(page, "Removed");
  assert.equal(await button(page, "Remove").count(), 0);
  await check(page, "credentials");
});
