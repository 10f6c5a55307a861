// Joins the page and the chat panel: tells it of unsaved text, and redraws the page after a change that it has made.

const panel = document.querySelector("toolgate-chat");
let newest = 0;

function hasUnsavedText() {
  const text = document.querySelector("textarea");
  return Boolean(text && (text.value !== text.defaultValue || text.form?.hasAttribute("data-unsaved")));
}

function markUnsaved() {
  panel?.toggleAttribute("unsaved", hasUnsavedText());
}

// On a phone the panel takes the page's place. The person's own choice overrides this.
if (!matchMedia("(min-width: 56rem)").matches) panel?.toggleAttribute("collapsed", true);

document.addEventListener("input", markUnsaved);
// A browser may put back what was typed before a reload.
addEventListener("pageshow", markUnsaved);
markUnsaved();

document.addEventListener("toolgate-change", async () => {
  const turn = ++newest;
  const html = await fetch(location.href).then(
    (answer) => (answer.ok || answer.status === 404 ? answer.text() : ""),
    () => "",
  );
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  if (turn !== newest) return;
  const say = (/** @type {string} */ words) => document.querySelector(".problem")?.replaceChildren(words);
  if (hasUnsavedText()) say("The assistant made a change. Your unsaved text is kept.");
  else if (fresh) document.querySelector("main")?.replaceWith(fresh);
  else say("The assistant made a change. Reload the page to see it.");
});
