// Cards in the panel: each says what would happen, whether it can, and then what did.

import assert from "node:assert/strict";
import { byKeyboard } from "./launch.js";
import { onStage, panelOn } from "./panel-stage.js";

await onStage(async (page, { link, ask, replies, visit, statuses, check }) => {
  const { panel, box, log, idle, button, card, see, say } = panelOn(page);
  const lookAgain = () => page.evaluate(() => window.dispatchEvent(new Event("focus")));

  // The person hears of unsaved text before they ask and before they approve, and so does the model.
  await visit("/admin/pages/3");
  const editor = page.getByLabel("Text, in Markdown");
  await editor.fill("Take less. ❤️");
  await see("This page has unsaved changes. The assistant sees only what is saved.");
  await replies({ calls: [["publish_page", { id: 3 }]] });
  await say("Publish this");
  await see("save first", card("Publishing page"));
  await idle();
  assert.deepEqual(await card("Publishing page").getByRole("button").allInnerTexts(), ["Approve anyway", "Skip"]);
  assert.match(JSON.stringify(await ask("prompts")), /edits on this page that are not saved/);
  await check("panel-unsaved");

  // Once the app's session has ended, no button changes anything, and no text is lost.
  await page.context().clearCookies();
  await button("Approve anyway").click();
  await see("You are signed out of this app. Sign in again to go on. Nothing was changed.");
  await Promise.all([page.waitForResponse(/assistant-token/), say("Are you there?")]);
  await idle();
  assert.deepEqual([await box.inputValue(), await log.locator(".question").count()], ["Are you there?", 1]);
  await check("panel-signed-out");
  await page.getByRole("button", { name: "Save draft" }).click();
  await see("Nothing was changed. Copy your text", page);
  assert.equal(await page.getByLabel("Your text").inputValue(), "Take less. ❤️");
  await check("cms-signed-out");
  assert.deepEqual(await statuses("publish_page"), ["pending"]);
  await page.goto(link);
  await button("Approve").waitFor();
  assert.equal(await box.inputValue(), "Are you there?");

  // With several cards open, each reply stands under its own card, also after a reload.
  const schedule = ["schedule_pages_by_id", { ids: [3, 1, 5], publish_at: "2099-01-31T09:00:00Z" }];
  const rename = ["update_user", { user: "admin", bio: "❤️ 👩🏽‍🔧 🇳🇴", job_title: "Chief\u200beditor" }];
  await replies({ calls: [rename, ["delete_form", { id: 1 }], schedule] });
  await replies({ text: "I kept it." }, { text: "Two are set." });
  await say("Tidy up");
  await see("3 changes wait for your approval");
  await idle();
  assert.deepEqual(await log.locator(".facts mark").allInnerTexts(), ["\\u200b"]);
  assert.match(await card("Deleting form").innerText(), /Deletes[^]*gone for good/);
  await see(/1 of 3 items would fail: .*already published/, card("Scheduling pages"));
  await byKeyboard(button("Show"));
  await byKeyboard(button("Show"));
  await card("Deleting form").and(panel.locator(":focus")).waitFor();
  await check("panel-cards");
  await button("Skip", card("Deleting form")).dblclick();
  await see("I kept it.");
  await button("Approve", card("Scheduling pages")).dblclick();
  await see("Two are set.");
  await idle();
  const drawn = await log.innerText();
  assert.match(drawn, /Skipped: nothing ran[^]*I kept it\.[^]*Approved, but 1 of 3 failed[^]*Two are set\./);
  assert.doesNotMatch(drawn, /gone for good|Approved and done|elsewhere/);
  const items = await card("Scheduling pages").getByRole("listitem").allInnerTexts();
  assert.match(items.join("|"), /^Failed:[^|]*already published\.\|Done:\s*Packing for a[^|]*\|Done:\s*Cargo bike$/);
  assert.deepEqual(await statuses("delete_form"), ["skipped"]);
  assert.deepEqual((await statuses("schedule_pages_by_id")).sort(), ["approved", "previewed"]);
  await check("panel-bulk");
  await page.reload();
  await idle();
  assert.equal(await log.innerText(), drawn);

  // A card that cannot run says why and offers no Approve, for as long as that lasts.
  await button("New chat").click();
  await replies({ calls: [["delete_page", { id: 999 }], ["delete_page", { id: 2 }]] });
  await say("Delete both");
  await see("the app could not find it");
  await idle();
  const deletion = card("Deleting page");
  await ask("operate", "tool disable delete_page");
  await lookAgain();
  await see("switched off; you can switch it on", deletion);
  await deletion.getByRole("link", { name: "the console's Tools page" }).waitFor();
  assert.deepEqual(await deletion.getByRole("button").allInnerTexts(), ["Skip"]);
  await check("panel-blocked");
  await ask("operate", "tool enable delete_page");
  await page.clock.fastForward(20_000);
  await button("Approve", deletion).waitFor();

  const { tokenId } = JSON.parse(await ask("operate", "audit list --json --tool delete_page --status pending"));
  await ask("operate", `token revoke ${tokenId}`);
  await lookAgain();
  await see("revoked", deletion);
  assert.equal(await button("Approve").count(), 0);

  // It expires while it is in view.
  await page.clock.fastForward("25:00:00");
  await see("Expired: nothing ran", deletion);
  assert.equal(await deletion.getByRole("button").count(), 0);
  await check("panel-expired");
});
