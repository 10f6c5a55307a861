// Runs in the panel: without a model, stopped, silent, left and cut short; and the list of chats.

import assert from "node:assert/strict";
import { byKeyboard } from "./launch.js";
import { onStage, panelOn, until } from "./panel-stage.js";

const CODE = "Here is the link:\n\n```md\n[City bike](/sites/main/products/city-bike)\n```";
const LONG = `Check ${"unbroken".repeat(25)}`;

await onStage(async (page, { ask, replies, visit, statuses, check }) => {
  const { panel, box, log, idle, button, card, see, say } = panelOn(page);
  const asked = async () => (await ask("prompts")).length;

  // Without a model, nobody gets as far as typing.
  await ask("setModel", false);
  await visit("/admin/pages/3");
  await see("The assistant has no model yet");
  await see("--model-api");
  assert.ok(await box.isDisabled());
  await check("panel-no-model");
  await page.evaluate(() => document.querySelector('[slot="no-model"]').remove());
  await see("Name one in the manifest");
  await ask("setModel", true);
  await byKeyboard(button("Check again"));
  await see("How can I help?");
  await check("panel-empty");

  // A double click on Send is one message, and its second half does not press Stop.
  await replies({ text: "Let me think about", stalls: true }, { text: CODE });
  await box.fill("Link to the city bike");
  await button("Send").dblclick();
  await see("Let me think about");
  await page.clock.fastForward(20_000);
  await see("The model has said nothing for a while");
  for (const name of ["Stop", "New chat", "Chats"]) assert.ok(await button(name).isEnabled());
  await check("panel-silent");
  await byKeyboard(button("Stop"));
  await see("You stopped this answer.");

  // The mark, and a half-typed message, outlast a reload.
  await box.fill("Half a thought");
  await page.reload();
  await see("You stopped this answer.");
  await see("Unfinished");
  assert.equal(await box.inputValue(), "Half a thought");
  await check("panel-stopped");
  await button("Try again").dblclick();
  await see("Here is the link");
  await idle();
  assert.deepEqual([await asked(), await log.locator(".question").count()], [2, 1]);
  assert.equal(await button("Try again").count(), 0);

  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  for (const [control, text] of [
    [button("Copy code"), CODE.split("\n")[3]],
    [button("Copy answer").last(), CODE],
  ]) {
    await byKeyboard(control);
    await until(async () => (await page.evaluate(() => navigator.clipboard.readText())) === text);
  }

  // An answer that is cut off, empty or refused says so, and can be asked for again.
  await replies({ text: "The three best", isCutOff: true }, {}, { status: 400 }, { text: "Three pages stand out." });
  await say("Which pages do best?");
  for (const words of ["was cut off", "empty answer", "refused the request"]) {
    await see(words, panel.getByRole("alert"));
    if (words === "refused the request") await check("panel-failed");
    await byKeyboard(button("Try again"));
  }
  await see("Three pages stand out.");
  assert.equal(await log.getByText("Unfinished").count(), 2);

  // A run goes on while the person moves to another page, which then hears of its change.
  const create = (title) => ["create_page_from_markdown", { site: "main", section: "blog", title, markdown: "Soon." }];
  await replies({ text: "Writing it.", calls: [create("Spring rides")], stalls: true }, { text: "It is drafted." });
  await say("Draft a post");
  await see("Writing it.");
  await page.getByRole("link", { name: "Example Cycles", exact: true }).click();
  await page.getByRole("heading", { name: "Blog" }).waitFor();
  await button("Stop").waitFor();
  await ask("release");
  await see("It is drafted.");
  await page.getByRole("link", { name: "Spring rides" }).waitFor();
  assert.match(await log.locator(".change").innerText(), /Done\s+Creating draft page\s+Spring rides\s+site\s+main/);
  await check("panel-change");

  // A call that was sent before Stop is reported as made, and the one after it as not made.
  await replies({ text: "Two more.", calls: [create("Summer rides"), create("Autumn rides")], stalls: true });
  await say("Two more");
  await see("Two more.");
  await ask("freezeApp", true);
  await ask("release");
  await ask("untilSent");
  const stored = page.waitForResponse((answer) => answer.url().endsWith("/stop") && answer.status() === 200);
  await Promise.all([stored, button("Stop").click()]);
  await see("A call has already been sent");
  await ask("freezeApp", false);
  await see("You stopped this answer.");
  assert.match(await log.innerText(), /Done\s+Creating draft page\s+Summer rides[^]*This call was not made/);
  assert.deepEqual(await statuses("create_page_from_markdown"), ["auto_run", "auto_run"]);

  // A chat that is left for another goes on, and its card is remembered from there.
  await button("New chat").click();
  await replies({ text: "Deleting it.", calls: [["delete_page", { id: 2 }]], stalls: true });
  await say(LONG);
  await see("Deleting it.");
  await byKeyboard(button("Chats"));
  await see("Answering");
  await byKeyboard(panel.getByRole("button", { name: /^Link to the city bike/ }));
  await see("Three pages stand out.");
  await ask("release");
  await see("1 change waits in another chat");

  // The panel stays collapsed, and still shows that something waits.
  await byKeyboard(button("Collapse the assistant"));
  await page.reload();
  await button("Assistant 1 waiting").waitFor();
  assert.equal(await box.count(), 0);
  await check("panel-collapsed");
  await byKeyboard(button("Assistant 1 waiting"));
  await button("Show").click();
  await panel.getByRole("button", { name: /^Check unbroken/ }).click();
  await see("Needs your approval", card("Deleting page"));
  await check("panel-long");

  // A double click on Delete deletes that chat alone, and skips its card.
  await button("Chats").click();
  await panel.getByRole("button", { name: /^Delete “Check/ }).dblclick();
  await see("This skips its 1 open card.");
  await check("panel-chats");
  await button("Delete").dblclick();
  await see("The chat was deleted, and 1 card skipped.");
  assert.deepEqual(await panel.locator(".chat-list .title").allInnerTexts(), ["Link to the city bike"]);
  assert.deepEqual(await statuses("delete_page"), ["skipped"]);
  await page.keyboard.press("Escape");
  await see("How can I help?");
  assert.equal(await button("Show").count(), 0);
});
