// Behaviour that every page shares.
document.querySelector(".menu-toggle")?.addEventListener("click", ({ currentTarget: toggle }) => {
  toggle.setAttribute("aria-expanded", toggle.getAttribute("aria-expanded") === "false");
});

// <form data-confirm="Stop this job?"> asks before it posts.
// A field of it with data-prompt="Why?" is filled in the same dialog.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !agrees(question, event.target.querySelector("[data-prompt]"))) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}, true);

function agrees(question, field) {
  if (!field) return confirm(question);
  const answer = prompt(`${question}\n\n${field.dataset.prompt}`);
  field.value = answer ?? "";
  return answer !== null;
}

// A double click must not post twice: the second reply would replace a token or a secret that is shown once.
const DOUBLE_CLICK_MS = 1500;
const postedAt = new WeakMap();
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (Date.now() - postedAt.get(form) < DOUBLE_CLICK_MS) event.preventDefault();
  else postedAt.set(form, Date.now());
});

// An unsent draft may hold secrets, so signing out drops it, in this tab and in the other open ones.
const signOuts = new BroadcastChannel("sign-out");
signOuts.addEventListener("message", () => sessionStorage.clear());
document.addEventListener("submit", ({ target }) => {
  if (!target.matches("[action$='/accounts/logout/']")) return;
  signOuts.postMessage(null);
  sessionStorage.clear();
});

// <form data-autosubmit> applies a filter as soon as it changes.
// Each key changes a closed list, so after a key it waits for the next, and the focus comes back afterwards.
const KEY_PAUSE_MS = 700;
let keyPressedAt = 0;
let applying;
document.addEventListener("keydown", () => { keyPressedAt = Date.now(); });
document.addEventListener("change", ({ target }) => {
  if (!target.matches("form[data-autosubmit] :is(select, [type=checkbox])")) return;
  clearTimeout(applying);
  applying = setTimeout(() => {
    target.form.requestSubmit();
    sessionStorage.setItem("changed-filter", document.activeElement.name ?? "");
  }, Math.max(0, keyPressedAt + KEY_PAUSE_MS - Date.now()));
});

// A link may lead into a panel, which loads after its page.
let linked = document.getElementById(location.hash.slice(1)) ? "" : location.hash.slice(1);
document.addEventListener("htmx:afterSettle", () => {
  if (!linked || document.querySelector('[hx-trigger^="load"].htmx-request')) return;
  document.getElementById(linked)?.scrollIntoView();
  linked = "";
});

// A refused form opens on its first mistake, which may be far down the page.
document.querySelector("form[method=post] [aria-invalid=true]")?.focus();

// components/copyable.html. Over plain HTTP a page has no clipboard, so the text is selected as well.
document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copyable button")) return;
  const text = target.previousElementSibling;
  getSelection().selectAllChildren(text);
  const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
  target.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => { target.textContent = "Copy"; }, 2000);
});

// A page that polls must not look current while the server is away.
document.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  if (xhr?.status) document.getElementById("offline").hidden = xhr.status < 500;
});
document.addEventListener("htmx:sendError", () => { document.getElementById("offline").hidden = false; });

// After the sign-in has ended, a fragment's request is answered with the sign-in page.
document.addEventListener("htmx:beforeSwap", (event) => {
  if (new URL(event.detail.xhr.responseURL).pathname.startsWith("/accounts/login/")) {
    event.preventDefault();
    location.reload();
  }
});

// A table with an id and data-keep-scroll stays where a phone's reader has scrolled it, though it is refreshed.
const scrolled = new Map();
document.addEventListener("scroll", ({ target }) => {
  if (target.matches?.("[data-keep-scroll]")) scrolled.set(target.id, target.scrollLeft);
}, true);
document.addEventListener("htmx:afterSwap", () => {
  for (const [id, left] of scrolled) document.getElementById(id)?.scrollTo({ left });
});

// What scrolls sideways must be reachable by keyboard, whether or not it holds a link.
const scrollers = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.scrollWidth > target.clientWidth) target.tabIndex = 0;
  }
});
function watchScrollers() {
  scrollers.disconnect();
  for (const element of document.querySelectorAll(".table, pre")) scrollers.observe(element);
}
watchScrollers();
document.addEventListener("htmx:afterSettle", watchScrollers);

// Last, since it throws where storage is switched off.
const changedFilter = sessionStorage.getItem("changed-filter");
sessionStorage.removeItem("changed-filter");
if (changedFilter) document.querySelector(`form[data-autosubmit] [name="${changedFilter}"]`)?.focus();
