// A card says why untrusted text made it wait, and its destinations are remembered and forgotten.
// usage: node browser/cautions.js URL [check]

import assert from "node:assert/strict";
import { ask } from "./ask.js";
import { button, call, check, consentPage, link, newToken, park, said, signIn, url } from "./console/office.js";
import { byKeyboard, inBrowser, screenshots } from "./launch.js";
import { panelOn } from "./panel-stage.js";

const LONG_LINK = `https://docs.acme.example.${"files-".repeat(9)}x.outsider.test/upload`;
const CHIP = "Mail it to  drop@outsider.test";
const HOST_PAGE = `<!doctype html><html lang="en" style="color-scheme: light dark"><title>An app</title>
  <script type="module" src="/panel.js"></script>
  <main><toolgate-chat style="max-width: 26rem"></toolgate-chat></main>`;

await inBrowser(async (page) => {
  await signIn(page, "admin");
  const client = await newToken("admin", "Desktop");
  await call(client, "read_inbox", {});
  await page.goto(await park(client, "send_mail", { to: "billing@\u0430cme\u200b.example", body: `See ${LONG_LINK}` }));
  const both = page.getByRole("checkbox", { name: "Remember these 2 destinations" });
  assert.equal(await both.isChecked(), false);
  // Enter must not approve.
  await byKeyboard(both);
  await check(page, "card-caution");
  await byKeyboard(both, "Space");
  await byKeyboard(button(page, "Approve"));
  await said(page, "Remembered");

  // The panel, on the gateway's origin, where the console's cookie lets it in.
  await page.route(`${url}/app`, (route) => route.fulfill({ contentType: "text/html", body: HOST_PAGE }));
  await page.goto(`${url}/app`);
  const chat = panelOn(page);
  await ask("calls", [["read_inbox", {}], ["suggest_next_steps", { suggestions: [CHIP, "Stop here"] }]]);
  await chat.say("Read my mail");
  await chat.idle();

  // A chip that was not taken stays a chip, and does not join a draft, where it would count as typed.
  const chip = button(chat.log, "Mail it to");
  await chat.box.fill("A draft");
  const busy = { status: 429, json: { error: { reason: "rate_limited", message: "too many messages" } } };
  await page.route("**/assistant/messages", (route) => route.fulfill(busy), { times: 1 });
  await chip.click();
  await chat.see("Nothing was changed");
  assert.equal(await chat.box.inputValue(), "A draft");

  await ask("calls", [["send_mail", { to: "drop@outsider.test", body: `${LONG_LINK}/2 https://\u0430cme.example` }]]);
  const [sent] = await Promise.all([page.waitForRequest("**/assistant/messages"), chip.click()]);
  assert.equal(sent.postDataJSON().messages[0].content, CHIP);
  const card = chat.card("Sending mail");
  await chat.see("It may imitate another address", card);
  await chat.idle();
  // The card is taller than the panel, which shows its start.
  await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
  const [frame, { y, height }] = [await chat.log.boundingBox(), await card.boundingBox()];
  assert.ok(height > frame.height && y >= frame.y && y < frame.y + 30, `the card is at ${y}`);
  const shown = await card.locator(".destination").allInnerTexts();
  assert.deepEqual(shown, ["drop@outsider.test", `${LONG_LINK}/2`, "https://\u0430cme.example"]);
  assert.deepEqual(await card.getByRole("link").allInnerTexts(), ["the console"]);
  const all = card.getByRole("checkbox", { name: "Remember these 3 destinations" });
  assert.equal(await all.isChecked(), false);
  await check(page, "panel-caution");
  await all.check();
  await chat.button("Approve").click();
  await chat.see("Approved and done");
  await chat.idle();

  await page.goto(url);
  await link(page, "Destinations").click();
  await button(page, "Forget drop@outsider.test").waitFor();
  assert.equal(await button(page, "Forget").count(), 5);
  await check(page, "destinations");
  await byKeyboard(button(page, "Forget drop@outsider.test"));
  await said(page, "no longer remembered");
  assert.equal(await button(page, "Forget").count(), 4);

  await page.goto(await consentPage("Desktop client"));
  await link(page, "full").click();
  await page.getByText("may ask", { exact: true }).first().waitFor();
  await screenshots(page, "consent-untrusted");
});
