// An administrator in Tokyo narrows the log, visits an action, and downloads what is left, by keyboard.
// usage: node browser/console/log.js URL [check]

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { logged } from "../ask.js";
import { byKeyboard, inBrowser } from "../launch.js";
import { button, call, check, heading, link, newToken, open, park, said, signIn, slowTab } from "./office.js";

const HOUR_MS = 3_600_000;
const inTokyo = (time) => new Date(time + 9 * HOUR_MS).toISOString().slice(0, 16);

await inBrowser(async (_, newContext) => {
  const page = await slowTab(await newContext({ timezoneId: "Asia/Tokyo" }));
  const rows = () => page.locator("table.log tbody tr").allInnerTexts();
  const follow = (act) => Promise.all([page.waitForEvent("load"), act()]);
  async function filter(fields, count) {
    for (const [name, value] of Object.entries(fields)) await page.getByLabel(name, { exact: true }).fill(value);
    await follow(() => byKeyboard(button(page, "Filter")));
    await page.getByText(count).waitFor();
  }
  await signIn(page, "admin");
  const [editor, admin] = [await newToken("editor", "Writer"), await newToken("admin", "Desktop")];
  await call(editor, "get_page", { id: 1 });
  await call(editor, "get_page", {});
  await call(admin, "create_page", { title: "Hello" });
  await page.goto(await park(editor, "publish_page", { id: 1 }));
  await byKeyboard(button(page, "Approve"));
  await said(page, "Approved");
  const approved = Date.parse((await logged("publish_page"))[0].time);

  await byKeyboard(link(page, "Audit log"));
  await page.getByText("Times are in Asia/Tokyo").waitFor();
  const words = "Publishing page POST /pages/1/publish editor through Writer Approved approved by admin";
  assert.equal((await rows())[0].replace(/\s+/g, " ").slice(0, words.length), words);
  assert.ok((await rows())[0].includes(inTokyo(approved).slice(11)));
  assert.ok((await rows()).some((row) => /Made a token\s+editor, Writer/.test(row)));
  await byKeyboard(page.getByText("Show as a table"));
  await check(page, "log");

  await filter({ User: "edit" }, "No action matches");
  await check(page, "log-no-match");
  await follow(() => byKeyboard(link(page, "editor")));
  await filter({ User: "EDITOR", Tool: "reading page" }, "2 actions");
  await byKeyboard(page.getByLabel("Changes only"), "Space");
  await filter({ User: "", Tool: "" }, "2 actions");
  await filter({ Target: "POST /Pages/1", "Approved by": "Admin" }, "1 action.");
  await filter({ From: inTokyo(approved - 2 * HOUR_MS), To: inTokyo(approved - HOUR_MS) }, "No action matches");
  await filter({ To: inTokyo(approved - 3 * HOUR_MS) }, "must end after it begins");
  await filter({ To: inTokyo(approved + 60_000) }, "1 action.");

  await byKeyboard(link(page, "Publishing page"));
  await heading(page, "History");
  await check(page, "action");
  await follow(() => byKeyboard(link(page.getByRole("main"), "Audit log")));
  assert.equal(await page.getByLabel("Approved by").inputValue(), "Admin");
  assert.ok(await page.getByLabel("Changes only").isChecked());
  const [download] = await Promise.all([page.waitForEvent("download"), byKeyboard(link(page, "Download as CSV"))]);
  const lines = (await readFile(await download.path(), "utf8")).trim().split("\n");
  assert.ok(lines.length === 2 && lines[1].includes('"POST /pages/1/publish"'), `${lines}`);

  // The same hours on the clock in UTC are still to come.
  await page.getByLabel("Time zone").selectOption("UTC");
  await filter({}, "No action matches");

  await open(page, "audit?period=month&tool=publish_page");
  await follow(() => byKeyboard(page.locator(".chart a").last()));
  await page.getByText("1 action.").waitFor();
  assert.equal(await page.getByLabel("From", { exact: true }).inputValue(), `${inTokyo(approved).slice(0, 10)}T00:00`);
  await follow(() => byKeyboard(link(page, "Last hour")));
  await page.getByText("1 action.").waitFor();
});
