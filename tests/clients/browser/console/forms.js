// Forms that are sent twice, too late or from another tab do one thing, and say what it was.
// usage: node browser/console/forms.js URL

import assert from "node:assert/strict";
import { ask, logged } from "../ask.js";
import { inBrowser } from "../launch.js";
import { button, consentPage, heading, link, newToken, open, park, said } from "./office.js";
import { signIn, signInLink, slowTab, toolgate } from "./office.js";

const doubleClick = (target) => target.dblclick({ delay: 20 });

/** Counts what `act` adds to the log of `kind`. */
async function assertOne(kind, act) {
  const before = (await logged(kind)).length;
  await act();
  assert.equal((await logged(kind)).length - before, 1, kind);
}

async function doubleClicks(page, id) {
  const client = await newToken("admin", `client-${id}`);
  const card = new URL(await park(client, "delete_page", { id }));
  await page.goto(`${await signInLink("admin")}&next=${encodeURIComponent(card.pathname)}`);
  await assertOne("session.start", async () => {
    await doubleClick(button(page, "Sign in"));
    await heading(page, "Deleting page");
  });
  await doubleClick(button(page, "Approve"));
  await said(page, "Approved and done");
  assert.equal(await page.getByRole("status").count(), 1);
  assert.equal((await ask("sent")).filter((request) => request === `DELETE /pages/${id}`).length, 1);

  await open(page, "tokens");
  await assertOne("token.create", async () => {
    await doubleClick(button(page, "Create token"));
    assert.match(await page.getByLabel("Copy the new token").inputValue(), /^tg_/);
  });
  await open(page, "connections");
  await assertOne("token.revoke", async () => {
    await doubleClick(button(page, `Revoke client-${id}`));
    await said(page, `Revoked “client-${id}”`);
  });
  await open(page, "tools");
  await assertOne("tool.disable", async () => {
    await doubleClick(page.getByRole("switch", { name: "get_page" }));
    await said(page, "get_page is switched off");
  });
  await assertOne("read_only.on", async () => {
    await doubleClick(button(page, "Enter read-only mode"));
    await said(page, "Every change is now refused");
  });
  await toolgate("read-only off");
  await toolgate("tool enable get_page");
  await doubleClick(button(page, "Sign out"));
  await said(page, "You are signed out");
}

/** With animations held, the page stays as it is in its first moment, when the second click of two may come. */
async function aSecondClickOnTheNextPage(page) {
  const devTools = await page.context().newCDPSession(page);
  await devTools.send("Animation.enable");
  await devTools.send("Animation.setPlaybackRate", { playbackRate: 0 });
  await open(page, "tools");
  const { x, y } = await button(page, "Enter read-only mode").boundingBox();
  await page.mouse.click(x + 10, y + 10);
  await devTools.send("Animation.setPlaybackRate", { playbackRate: 1 });
  await page.getByRole("switch", { name: "get_page" }).click();
  await said(page, "get_page is switched off");
  assert.ok(await button(page, "Enter read-only mode").isVisible());
}

async function afterTheSessionHasEnded(page) {
  const other = await slowTab(page.context());
  await open(other, "approvals");
  await button(other, "Sign out").click();
  await heading(other, "Sign in");
  await other.close();
  await page.getByRole("switch", { name: "get_page" }).click();
  await said(page, "nothing was changed");
  await page.getByLabel("Sign-in link").fill(await signInLink("admin"));
  await page.keyboard.press("Enter");
  await page.getByRole("switch", { name: "get_page", checked: false }).waitFor();
}

async function credentialsAndNotices(page) {
  await open(page, "credentials");
  const field = page.getByLabel("token or API key");
  await field.fill("“abc”");
  await field.press("Enter");
  await said(page, /quot/);
  await button(page, "Remove").click();
  await said(page, "Removed");
  await link(page, "Connections").click();
  await heading(page, "Connections");
  await page.goBack();
  await heading(page, "Credentials");
  assert.equal(await page.getByRole("status").count(), 0);
  for (const path of ["connections?revoked=true&changed=true", "credentials?saved=true", "people?disabled=true"]) {
    await open(page, path);
    assert.equal(await page.getByRole("status").count(), 0, path);
  }
}

async function aLinkInAnotherTab(context, address, title) {
  await context.clearCookies();
  const [first, second] = [await slowTab(context), await slowTab(context)];
  await first.goto(address);
  await heading(first, "Sign in");
  await signIn(second, "editor");
  await Promise.all([heading(second, title), heading(first, title)]);
  await second.close();
  return first;
}

await inBrowser(async (first, newContext) => {
  const context = first.context();
  await doubleClicks(await slowTab(await newContext({ javaScriptEnabled: false })), 1);
  const page = await slowTab(context);
  await doubleClicks(page, 2);
  await signIn(page, "admin");
  await aSecondClickOnTheNextPage(page);
  await afterTheSessionHasEnded(page);
  await credentialsAndNotices(page);
  await page.close();

  const card = await park(await newToken("editor", "Writer"), "delete_page", { id: 3 });
  await (await aLinkInAnotherTab(context, card, "Deleting page")).close();
  const consent = await aLinkInAnotherTab(context, await consentPage("Writer"), "act as you?");
  await doubleClick(button(consent, "Allow"));
  await consent.waitForURL(/\/connected\?code=/);
});
