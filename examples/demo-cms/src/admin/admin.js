// Redraws the page when the assistant has changed something, unless that would lose what the person has typed.

let newest = 0;

document.addEventListener("toolgate-change", async () => {
  const turn = ++newest;
  const html = await (await fetch(location.href)).text();
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  if (!fresh || turn !== newest) return;
  const text = document.querySelector("textarea");
  if (text && (text.value !== text.defaultValue || text.form?.hasAttribute("data-unsaved"))) {
    document.querySelector(".problem")?.replaceChildren("The assistant made a change. Your unsaved text is kept.");
  } else {
    document.querySelector("main")?.replaceWith(fresh);
  }
});
