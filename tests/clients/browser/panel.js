// The chat panel beside the demo CMS's editor. tests/it/panel.rs scripts the model's replies, in this order.

import assert from "node:assert/strict";
import { checkPage } from "./accessibility.js";
import { byKeyboard, inBrowser, screenshots } from "./launch.js";
import { panelOn } from "./panel-stage.js";

const demo = JSON.parse(process.env.DEMO);
const gateway = new URL(demo.mcpUrl).origin;
const api = `${gateway}/api/ai/assistant`;

await inBrowser(async (page) => {
  const { panel, box, button, card, idle, say } = panelOn(page);
  const requested = [];
  page.on("request", (request) => requested.push(request.url()));
  const mints = () => requested.filter((url) => url.endsWith("/assistant-token")).length;
  await page.clock.install();

  await page.goto(demo.editorLinks.admin);
  await idle();
  await screenshots(page, "cms-site");
  await page.getByRole("link", { name: "Packing for a first tour" }).click();
  await panel.getByText("Packing for a first tour").waitFor();
  const editor = page.getByLabel("Text, in Markdown");
  await editor.fill("Take less.\nRide further.");
  await page.getByRole("button", { name: "Save draft" }).click();
  await page.getByText("Revision 2, by admin").waitFor();

  // A write shows a spinner and reaches the editor at once. Publishing waits, also across a reload.
  await idle();
  await page.evaluate(() => {
    const root = document.querySelector("toolgate-chat").shadowRoot;
    Object.assign(window, { changes: [], spinners: new Set() });
    document.addEventListener("toolgate-change", ({ detail }) => window.changes.push(detail.tool));
    const note = () =>
      root.querySelectorAll('[data-state="running"]').forEach((step) => window.spinners.add(step.textContent));
    new MutationObserver(note).observe(root, { subtree: true, childList: true });
  });
  await say("Add a packing list, then publish this page");
  await card("Publishing page").waitFor();
  await idle();
  await page.getByText("Revision 3, by admin").waitFor();
  assert.match(await editor.inputValue(), /Spare tube/);
  assert.deepEqual(await page.evaluate(() => window.changes), ["update_page_body"]);
  assert.ok(await page.evaluate(() => window.spinners.has("Reading page")));
  const before = await panel.getByRole("log").innerText();
  await page.reload();
  await button("Approve").waitFor();
  assert.equal(await panel.getByRole("log").innerText(), before);
  assert.equal(await card("Publishing page").locator("pre").innerText(), '{\n  "id": 3\n}');
  await page.getByText("Draft", { exact: true }).waitFor();
  await card("Publishing page").getByRole("link", { name: "Packing for a first tour" }).waitFor();
  assert.match(await card("Publishing page").locator(".target").innerText(), /\n {2}- Spare tube/);
  await screenshots(page, "panel-card");

  // The token is renewed as it ages.
  const minted = mints();
  await page.clock.fastForward("11:00");
  await byKeyboard(button("Approve"));
  await card("Publishing page").getByText("Approved and done").waitFor();
  await page.getByText("Published", { exact: true }).waitFor();
  assert.equal(mints(), minted + 1);

  // A call is shown as done only with a result that has no note.
  const shown = await page.evaluate(async () => {
    const { CardView } = await import(new URL("panel/card.js", document.querySelector("script[src$='/panel.js']").src));
    const approved = { id: "1", tool: "t", title: "T", status: "approved" };
    const endings = [{ result: null }, { result: "", notes: ["It is not done yet."] }, {}];
    const nodes = endings.map((ending) => new CardView({ ...approved, ...ending }, () => {}).node);
    return nodes.map((node) => [".status", ".ending"].map((part) => node.querySelector(part).textContent));
  });
  assert.deepEqual(shown, [
    ["Approved and done", ""],
    ["Approved and sent", "It is not done yet."],
    ["Approved and sent", ""],
  ]);

  await button("Chart this week's views").click();
  const chart = panel.getByRole("img", { name: "Blog traffic" });
  await chart.waitFor();
  await idle();
  assert.equal(await chart.locator("circle").count(), 14);
  assert.equal(await button("Chart this week's views").count(), 0);
  await checkPage(page, "panel-chart");

  await button("New chat").click();
  await say("Tidy up");
  assert.match(await card("Publishing pending changes").locator("pre").innerText(), /"site": "ma\\u202ein"/);
  assert.match(await card("Deleting form").innerText(), /Delete form 9007199254740993\s+The form and its submissions/);
  assert.match(await card("Deleting form").locator("pre").innerText(), /"id": 9007199254740993/);
  await idle();
  assert.equal(await chart.count(), 0);
  await screenshots(page, "panel-exact");
  await card("Deleting page").getByRole("button", { name: "Skip" }).click();
  await card("Deleting page").getByText("Skipped: nothing ran").waitFor();
  assert.doesNotMatch(await card("Deleting page").innerText(), /elsewhere/);

  // A card that is decided elsewhere says so when it is pressed, or when the tab is looked at again.
  const other = await page.context().browser().newPage();
  await other.goto(demo.consoleLinks.admin);
  await other.getByRole("button", { name: /sign in/i }).click();
  await other.getByRole("navigation", { name: "Console" }).waitFor();
  const decideElsewhere = async (title, answer) => {
    await idle();
    const { actions } = await (await other.request.get(`${api}/actions?status=pending`)).json();
    const { id, approvalToken } = actions.find((action) => action.title === title);
    const decision = { data: { approvalToken }, headers: { origin: gateway }, failOnStatusCode: true };
    await other.request.post(`${api}/actions/${id}/${answer.toLowerCase()}`, decision);
  };
  await decideElsewhere("Deleting form", "Approve");
  await card("Deleting form").getByRole("button", { name: "Skip" }).click();
  await card("Deleting form").getByText("already been approved elsewhere, so Skip changed nothing").waitFor();
  await card("Deleting form").getByText("Approved, but it failed").waitFor();
  await decideElsewhere("Publishing pending changes", "Skip");
  await page.evaluate(() => window.dispatchEvent(new Event("focus")));
  await card("Publishing pending changes").getByText("It had already been skipped elsewhere.").waitFor();
  await screenshots(page, "panel-elsewhere");

  // The model fails once, and then answers with hostile Markdown.
  await say("Show me something");
  await panel.getByRole("alert").getByRole("button", { name: "Try again" }).waitFor();
  await screenshots(page, "panel-error");
  await button("Try again").click();
  await panel.getByText("The end").waitFor();
  assert.equal(await panel.locator(".step small code").innerText(), "tool");
  assert.match(await panel.locator(".answer").last().innerText(), /<img src=\/leak onerror=alert\(1\)> !\[x\]/);
  assert.equal(await panel.locator("img, script").count(), 0);
  const cardsTarget = "Open workshop on Saturdays";
  assert.deepEqual(await panel.getByRole("link").allInnerTexts(), [cardsTarget, "https://example.com/elsewhere"]);
  assert.deepEqual(
    requested.filter((url) => url.includes("leak")),
    [],
  );

  // An answer that the model had begun can be asked for again too.
  for (const cause of ["overloaded", "length limit"]) {
    await say(`Fail: ${cause}`);
    await panel.getByRole("alert").getByText(cause).waitFor();
    assert.equal(await button("Try again").count(), 1);
  }

  // Six messages are used. The twenty-first waits, and keeps its text.
  for (let count = 7; count <= 21; count++) await say(`Message ${count}`);
  assert.match(await panel.getByRole("timer").innerText(), /^\d:\d\d$/);
  await idle();
  assert.equal(await box.inputValue(), "Message 21");
  assert.ok(await button("Send").isDisabled());
  await screenshots(page, "panel-wait");
  await page.clock.fastForward("05:01");
  await panel.getByRole("timer").waitFor({ state: "detached" });
  assert.ok(await button("Send").isEnabled());
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage])), /tg_/);

  await page.goto(demo.editorLinks.editor);
  await panel.getByText("The assistant is not available to you.").waitFor();
  assert.equal(await panel.evaluate((host) => host.shadowRoot.querySelectorAll("*").length), 1);
  await checkPage(page, "panel-editor");

  // With no token-url, on the gateway's own origin, the console's cookie is the credential.
  const body = '<script type="module" src="/panel.js"></script><toolgate-chat></toolgate-chat>';
  await page.route(`${gateway}/app`, (route) => route.fulfill({ contentType: "text/html", body }));
  await page.goto(`${gateway}/app`);
  await panel.getByText("Sign in to toolgate's console first.").waitFor();
  await page.context().addCookies(await other.context().cookies());
  await page.goto(`${gateway}/app`);
  await box.waitFor();
});
