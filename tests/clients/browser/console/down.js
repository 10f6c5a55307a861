// With a service down, pages say so in words, and the switches can still be reached.
// usage: node browser/console/down.js URL

import assert from "node:assert/strict";
import { checkPage } from "../accessibility.js";
import { ask } from "../ask.js";
import { inBrowser } from "../launch.js";
import { button, heading, link, newToken, open, park, said, signIn, slowTab } from "./office.js";

await inBrowser(async (first) => {
  const page = await slowTab(first.context());
  async function assertUnavailable(words) {
    await heading(page, "Unavailable");
    const text = await page.getByRole("main").innerText();
    assert.match(text, words);
    assert.doesNotMatch(text, /\b50\d\b|tcp|os error|transport|status:|127\.0\.0\.1/i);
  }
  await signIn(page, "admin");
  const card = await park(await newToken("admin", "Desktop"), "delete_page", { id: 1 });
  await page.goto(card);

  await ask("kill", "audit");
  await button(page, "Approve").click();
  await assertUnavailable(/nothing was changed/i);
  await open(page, "audit?user=admin");
  await assertUnavailable(/Try again/);
  await checkPage(page, "unavailable");
  await link(page, "Tools").click();
  await button(page, "Enter read-only mode").click();
  await said(page, "Every change is now refused");

  await ask("kill", "gating");
  await button(page, "Leave read-only mode").click();
  await said(page, "Changes are allowed again");
  await ask("kill", "registry");
  await button(page, "Enter read-only mode").click();
  await assertUnavailable(/may or may not have been made/);
  assert.match(await link(page, "Go back").getAttribute("href"), /^\/console\/tools/);
  assert.deepEqual(await ask("sent"), []);
});
