// What every page must hold to: axe-core's rules, room for a finger, and no sideways scrolling on a phone.

import axe from "axe-core";
import { inEachLook, screenshots } from "./launch.js";

/** Throws unless the page passes, narrow and wide, light and dark. Saves its screenshots, if they are asked for. */
export async function checkPage(page, name) {
  await screenshots(page, name);
  // Evaluated by the debugger, since the page's content security policy refuses a script element.
  await page.evaluate(axe.source);
  const faults = [];
  await inEachLook(page, async (look) => {
    const found = await page.evaluate(violations);
    if (look.startsWith("narrow")) found.push(...(await page.evaluate(faultsOnAPhone)));
    faults.push(...found.map((fault) => `${name}, ${look}: ${fault}`));
  });
  if (faults.length > 0) throw new Error(faults.join("\n"));
}

async function violations() {
  const { violations } = await globalThis.axe.run({ resultTypes: ["violations"], preload: false });
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id} at ${node.html.slice(0, 160)}`));
}

function faultsOnAPhone() {
  const within = (root) => [...(root?.querySelectorAll("*") ?? [])].flatMap((it) => [it, ...within(it.shadowRoot)]);
  const isControl = (it) => it.matches("a[href], button, summary, input, select, textarea") && it.checkVisibility();
  // WCAG exempts a link within a sentence, and a label extends its checkbox.
  const isInSentence = (it) => it.matches(":is(p, li, dd, .notice) a") && getComputedStyle(it).display === "inline";
  const faults = [];
  for (const control of within(document).filter(isControl)) {
    const { width, height } = (control.closest("label") ?? control).getBoundingClientRect();
    if (Math.min(width, height) < 43.5 && !isInSentence(control)) {
      faults.push(`${Math.round(width)} by ${Math.round(height)} px: ${control.outerHTML.slice(0, 160)}`);
    }
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  return faults;
}
