// What the panel's scripts share: ways to work the panel, and the stack behind it, which tests/it/panel/stage.rs runs.

import assert from "node:assert/strict";
import { checkPage } from "./accessibility.js";
import { ask, logged } from "./ask.js";
import { inBrowser, withLatency } from "./launch.js";

/** Locators and steps for the panel on `page`. */
export function panelOn(page) {
  const panel = page.locator("toolgate-chat");
  const box = panel.getByRole("textbox", { name: "Message" });
  const idle = () => panel.locator('[role="log"][aria-busy="false"]').waitFor();
  return {
    panel,
    box,
    idle,
    log: panel.getByRole("log"),
    button: (name, within = panel) => within.getByRole("button", { name, exact: true }),
    card: (title) => panel.getByRole("group", { name: title }),
    see: (text, within = panel) => within.getByText(text).waitFor(),
    say: async (text) => {
      await idle();
      await box.fill(text);
      await box.press("Enter");
    },
  };
}

/** Runs `script(page, stage)` with latency and a clock that it can move, signed in to the demo CMS. */
export async function onStage(script) {
  const { link, isEmbedded } = JSON.parse(process.env.STAGE);
  await inBrowser(async (page) => {
    await page.clock.install();
    await page.goto(link);
    const stage = {
      link,
      isEmbedded,
      ask,
      replies: (...replies) => ask("replies", replies),
      visit: (path) => page.goto(new URL(path, link).href),
      /** The statuses of a tool's calls in the log, oldest first. */
      statuses: async (tool) => (await logged(tool)).map((action) => action.status),
      /** The pages are the same on both topologies, so their looks are checked on one. */
      check: async (name) => {
        assert.doesNotMatch(await textOf(page), /HTTP \d|os error|\b50[0-4]\b|undefined|\[object|Failed to fetch/);
        if (isEmbedded) await checkPage(page, name);
      },
    };
    await withLatency(page);
    await script(page, stage).catch(async (error) => {
      console.error(`The panel said:\n${await textOf(page)}`);
      throw error;
    });
  });
}

/** Calls `probe` until it gives true, for what no locator can wait for. */
export async function until(probe) {
  const deadline = Date.now() + 60_000;
  while (!(await probe())) assert.ok(Date.now() < deadline, `gave up waiting for ${probe}`);
}

function textOf(page) {
  return page.evaluate(() => document.querySelector("toolgate-chat")?.shadowRoot?.lastChild?.innerText ?? "");
}
