// A newcomer opens the demo's first link on a slow network, and approves the call by keyboard.
// usage: LINK=… node browser/first-link.js. Prints the text of the page with the card.

import { byKeyboard, inBrowser, screenshots, withLatency } from "./launch.js";

await inBrowser(async (page) => {
  await withLatency(page);
  await page.goto(process.env.LINK);
  await byKeyboard(page.getByRole("button", { name: /^Sign in/ }));
  const approve = page.getByRole("button", { name: /^Approve/ });
  await approve.waitFor();
  console.log(await page.getByRole("main").innerText());
  await screenshots(page, "first-link");
  await byKeyboard(approve);
  await page.getByRole("status").filter({ hasText: /Approved/ }).waitFor();
});
