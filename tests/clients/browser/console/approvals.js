// The inbox and its cards say what waits, what can run, and what happened. It is all done by keyboard.
// usage: node browser/console/approvals.js URL [check]. With `check`, each page must also be accessible.

import assert from "node:assert/strict";
import { ask } from "../ask.js";
import { byKeyboard, inBrowser } from "../launch.js";
import { button, check, heading, link, newToken, open, park, said, signIn, slowTab, toolgate } from "./office.js";

await inBrowser(async (first) => {
  const page = await slowTab(first.context());
  const rows = () => page.locator("main li").allInnerTexts();
  const card = () => page.getByRole("article").innerText();
  await page.clock.install();
  await signIn(page, "editor");
  await link(page, "Connect a client").waitFor();
  await check(page, "inbox-empty");

  const [own, revoked, admins] = [
    await newToken("editor", "Writer"),
    await newToken("editor", "Old"),
    await newToken("admin", "Desktop"),
  ];
  const cards = {
    skipped: await park(own, "delete_page", { id: 1, reason: "I ❤️ the new one" }),
    off: await park(own, "delete_page", { id: 1, reason: "A duplicate" }),
    revoked: await park(revoked, "delete_page", { id: 2 }),
    bulk: await park(own, "schedule_pages", { ids: [1, 2] }),
    forOthers: await park(own, "publish_page", { id: 1 }),
    asked: await park(admins, "publish_page", { id: 2 }),
  };
  await page.clock.fastForward(10_000);
  await heading(page, "Waiting for you 5");
  await heading(page, "Waiting for others 1");
  assert.equal(new Set(await rows()).size, 6);
  await check(page, "inbox");

  await byKeyboard(link(page, "the new one"));
  await button(page, "Approve the delete").waitFor();
  assert.match(await card(), /gone for good/);
  assert.doesNotMatch(await card(), /dashed box|U\+/);
  await check(page, "card-delete");
  await byKeyboard(button(page, "Skip"));
  await said(page, "Skipped");
  assert.doesNotMatch(await card(), /for good/);
  await check(page, "card-skipped");

  await page.goto(cards.bulk);
  await byKeyboard(button(page, "Approve"));
  await said(page, "only partly done");
  assert.match(await card(), /Done\s+Prices\s+Failed\s+2 The page is locked/);
  await check(page, "card-partly-done");

  await page.goto(await park(own, "schedule_pages", { ids: [3] }));
  await ask("refuseAll", "/schedule");
  await byKeyboard(button(page, "Approve"));
  await link(page, "Renew yours under Credentials").waitFor();
  assert.doesNotMatch(await card(), /401|the person/);
  await check(page, "card-failed");

  await page.goto(cards.asked);
  await check(page, "card-for-a-group");
  await byKeyboard(button(page, "Approve"));
  await said(page, "Approved and sent");

  await toolgate(`token revoke ${revoked.id}`);
  await toolgate("tool disable delete_page");
  for (const [address, cause] of [[cards.revoked, /revoked/], [cards.off, /switched off/]]) {
    await page.goto(address);
    await said(page, cause);
    assert.deepEqual(await page.getByRole("article").getByRole("button").allInnerTexts(), ["Skip"]);
  }
  await check(page, "card-cannot-run");
  await toolgate("tool enable delete_page");
  await page.reload();
  await button(page, "Approve").waitFor();

  // An open card changes by itself when it expires.
  await ask("reapply", "limits: { approval_ttl: 2s }");
  await page.goto(await park(own, "delete_page", { id: 3 }));
  await said(page, "Expired");
  assert.equal(await button(page, "Approve").count(), 0);

  await open(page, "approvals");
  await byKeyboard(link(page, "Past"));
  await page.waitForURL(/past=true/);
  const past = await rows();
  const forAnother = /Old prices[^]*admin, through Desktop[^]*Approved by editor/;
  for (const row of [forAnother, /Scheduling[^]*Partly done/, /Skipped by editor/, /^Deleting page[^]*Expired/]) {
    assert.equal(past.filter((text) => row.test(text)).length, 1, `${row} in ${past}`);
  }
  assert.ok(!past.some((text) => /A duplicate/.test(text)), `${past}`);
  await check(page, "inbox-past");
});
