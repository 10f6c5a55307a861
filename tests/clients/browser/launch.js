// What the browser tests share: one headless Chromium, pages that report their faults, and the keyboard.

import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** Runs `script(page, newContext)`. Fails if a page threw or broke its content security policy on the way. */
export async function inBrowser(script) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const faults = [];
    const newContext = async (options) => {
      const usual = { viewport: { width: 1200, height: 800 }, reducedMotion: "reduce" };
      const context = await browser.newContext({ ...usual, ...options });
      context.on("weberror", (fault) => faults.push(fault.error().message));
      context.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
      return context;
    };
    const outcome = await script(await (await newContext()).newPage(), newContext);
    if (faults.length > 0) throw new Error(faults.join("\n"));
    return outcome;
  } finally {
    await browser.close();
  }
}

/** Presses Tab until `target` has the focus, and then `key`. */
export async function byKeyboard(target, key = "Enter") {
  const { keyboard } = target.page();
  for (let presses = 0; presses < 200; presses++) {
    if (await target.evaluate((element) => element.matches(":focus"))) return keyboard.press(key);
    await keyboard.press("Tab");
  }
  throw new Error(`Tab never reaches ${target}`);
}

/** Delays the answer to each of the page's requests by `ms`. */
export async function withLatency(page, ms = 200) {
  const devTools = await page.context().newCDPSession(page);
  await devTools.send("Network.enable");
  await devTools.send("Network.emulateNetworkConditions", {
    offline: false,
    latency: ms,
    downloadThroughput: -1,
    uploadThroughput: -1,
  });
}

/** If TOOLGATE_TEST_SCREENSHOTS names a folder, saves the page there: wide and narrow, light and dark. */
export async function screenshots(page, name) {
  const folder = process.env.TOOLGATE_TEST_SCREENSHOTS;
  if (!folder) return;
  await inEachLook(page, (look) => {
    return page.screenshot({ path: `${folder}/${name}-${look}.png`, fullPage: true, caret: "initial" });
  });
}

/** Calls `visit` with the page narrow and wide, dark and light, and leaves it wide and light. */
export async function inEachLook(page, visit) {
  for (const [size, width] of [["narrow", 380], ["wide", 1200]]) {
    for (const colorScheme of ["dark", "light"]) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      await visit(`${size}-${colorScheme}`);
    }
  }
}
