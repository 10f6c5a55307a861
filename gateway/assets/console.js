// What the console adds where scripts run. Every page and form works without it.

/** A form that is still unanswered after this long can be sent again, as after the browser's Stop. */
const BUSY_MS = 10_000;
const COPIED_MS = 2000;
const LOOK_MS = 10_000;

function sendEachFormOnce() {
  /** @type {HTMLElement | null} */
  let busy = null;
  addEventListener("submit", (event) => {
    if (!(event.target instanceof HTMLFormElement) || event.target.method !== "post") return;
    if (event.submitter?.getAttribute("formmethod") === "dialog") return;
    if (busy) return event.preventDefault();
    busy = event.submitter ?? event.target;
    busy.ariaBusy = "true";
    setTimeout(() => {
      busy?.removeAttribute("aria-busy");
      busy = null;
    }, BUSY_MS);
  });
  // A switch has the focus again on the next page, where a key that is still held would flip it back.
  addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  });
}

/** @param {Element} button Copies the text that stands before it. */
async function copy(button) {
  const [source, label] = [button.previousElementSibling, button.firstElementChild];
  if (!source || !label) return;
  try {
    await navigator.clipboard.writeText(source instanceof HTMLInputElement ? source.value : source.textContent);
    label.textContent = "Copied";
  } catch {
    // There is no clipboard on plain http, and a browser may refuse it.
    if (source instanceof HTMLInputElement) source.select();
    else getSelection()?.selectAllChildren(source);
    label.textContent = "Selected";
  }
  setTimeout(() => (label.textContent = "Copy"), COPIED_MS);
}

function tellTimeZone() {
  const cookie = `toolgate_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
  const isTold = () => document.cookie.split("; ").includes(cookie);
  if (isTold()) return;
  document.cookie = `${cookie}; Path=/; Max-Age=31536000; SameSite=Lax`;
  if (isTold() && document.querySelector("[data-in-own-zone]")) location.reload();
}

/** A tab that asks its person to sign in goes on by itself once they have done so in another. */
function followOtherTabs() {
  const tabs = new BroadcastChannel("toolgate-signed-in");
  const next = document.querySelector("[data-next]")?.getAttribute("data-next");
  if (next) tabs.onmessage = () => location.replace(next);
  else if (document.querySelector("form[action^='/console/sign-out']")) tabs.postMessage(null);
}

function showWhatIsCurrent() {
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  const digest = document.querySelector("[data-live]")?.getAttribute("data-live");
  if (!digest) return;
  let isLeaving = false;
  const look = async () => {
    if (document.hidden) return;
    // After a failure the page stays as it is, and its buttons still find out how things stand.
    const page = await fetch(location.href, { redirect: "manual" })
      .then((response) => (response.ok ? response.text() : ""))
      .catch(() => "");
    const isOutdated = page !== "" && !page.includes(`data-live="${digest}"`);
    if (isOutdated && !isLeaving) location.reload();
  };
  addEventListener("beforeunload", () => (isLeaving = true));
  setInterval(look, LOOK_MS);
  document.addEventListener("visibilitychange", look);
}

addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const button = target.closest("[data-copy]");
  if (button) copy(button);
  target.closest("[data-dismiss]")?.parentElement?.remove();
});
// On a phone the log's filters would push its rows off the screen.
if (matchMedia("(width < 40rem)").matches) document.querySelector("[data-fold-on-a-phone]")?.removeAttribute("open");
sendEachFormOnce();
tellTimeZone();
followOtherTabs();
showWhatIsCurrent();
