// The panel while a service is down: it says so in plain words, keeps what was typed, and recovers.

import assert from "node:assert/strict";
import { onStage, panelOn, until } from "./panel-stage.js";

await onStage(async (page, { isEmbedded, ask, replies, statuses, check }) => {
  const { panel, box, log, idle, button, card, see, say } = panelOn(page);
  const alert = panel.getByRole("alert");
  /** A service that has just restarted may refuse its peers for a moment longer. */
  const retryUntil = (outcome) =>
    until(async () => {
      await button("Try again").or(outcome).waitFor();
      if (await outcome.isVisible()) return true;
      await button("Try again").press("Enter");
    });

  // A message whose answer is lost on the way has still arrived, and the panel finds that out.
  await replies({ calls: [["publish_page", { id: 3 }]] }, { text: "One moment", stalls: true });
  const loseAnswer = (route) => route.fetch().then(() => route.abort());
  await page.route("**/assistant/messages", loseAnswer, { times: 1 });
  await say("Publish the packing list");
  await see("Needs your approval");
  await idle();
  assert.deepEqual([await box.inputValue(), await panel.locator(".notice").count()], ["", 0]);

  // With `serve all`, each service is the whole of toolgate.
  await ask("kill", "gating");
  await button("Approve").click();
  await see("The assistant cannot be reached right now. Nothing was changed.", alert);
  await see("Needs your approval", card("Publishing page"));
  await button("Chats").click();
  await see("The assistant cannot be reached right now.", panel.locator(".chat-list"));
  await check("panel-down-chats");
  await ask("restart", "gating");
  await retryUntil(panel.getByRole("button", { name: /^Publish the packing list/ }));
  await page.keyboard.press("Escape");

  await say("And then?");
  await see("One moment");
  await ask("kill", "assistant");
  await see("The connection to the assistant was lost", alert);
  await see("Unfinished", log);
  await check("panel-down");
  await say("Hello?");
  await see("Nothing was changed.", alert);
  assert.equal(await box.inputValue(), "Hello?");
  await button("Check again", alert).waitFor();

  if (!isEmbedded) {
    await page.reload();
    await see("The assistant cannot be reached right now.", alert);
    await check("panel-down-at-start");
    await ask("restart", "assistant");
    await retryUntil(box);
    assert.equal(await box.inputValue(), "Hello?");
    assert.deepEqual(await statuses("publish_page"), ["pending"]);
  }
});
