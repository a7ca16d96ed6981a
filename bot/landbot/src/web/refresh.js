// Keeps the page up to date without moving the reader. The pages work without it.
"use strict";

const EVERY_MS = 10_000;
const SELECTION_MS = 60_000;
const FOCUSABLE = "a, summary, input, select, button, [tabindex]";
const main = document.querySelector("main");
const offline = document.getElementById("offline");
let shownAt = Date.now();

// What an element is called by both an old page and a new one.
const nameOf = (element) => element.closest("[id]").id + " " + (element.getAttribute("href") ?? element.tagName);
const named = (name) => [...main.querySelectorAll(FOCUSABLE)].filter((it) => nameOf(it) === name);

function show(page) {
  const focused = document.activeElement;
  const name = main.contains(focused) && nameOf(focused);
  const place = named(name).indexOf(focused);
  const kept = [...main.querySelectorAll("details[id], pre[id]")].map((it) => [it.id, it.open, it.scrollLeft]);
  const typed = [...main.querySelectorAll("input, select")].map((it) => [it.id, it.value]);
  const { scrollX, scrollY } = window;

  main.replaceChildren(...page.querySelector("main").childNodes);
  shownAt = Date.now();
  for (const [id, open, scrollLeft] of kept) {
    Object.assign(document.getElementById(id) ?? {}, { open, scrollLeft });
  }
  for (const [id, value] of typed) Object.assign(document.getElementById(id) ?? {}, { value });
  named(name)[place]?.focus({ preventScroll: true });
  window.scrollTo(scrollX, scrollY);
}

async function refresh() {
  if (document.hidden) return;
  let page;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(EVERY_MS) });
    page = new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {
    // The banner says so.
  }
  // A proxy answers for a service that is down with a page of its own.
  const isLost = !page?.querySelector("main#content");
  document.body.classList.toggle("offline", isLost);
  offline.textContent = isLost ? "landbot does not answer. What you see may be out of date." : "";
  // The tab must not go on saying that the branch is green.
  document.title = isLost ? "? landbot does not answer" : page.title;
  // Someone may be copying an error or typing a search. Either may have been forgotten, and must not freeze the page.
  const isBusy = !document.getSelection().isCollapsed || document.activeElement.matches("input, select");
  const isInUse = isBusy && Date.now() - shownAt < SELECTION_MS;
  if (!isLost && !isInUse) show(page);
}

setInterval(refresh, EVERY_MS);
document.addEventListener("visibilitychange", refresh);
