// Behaviour that every page shares.
document.querySelector(".menu-toggle")?.addEventListener("click", ({ currentTarget: toggle }) => {
  toggle.setAttribute("aria-expanded", toggle.getAttribute("aria-expanded") === "false");
});

// <form data-confirm="Stop this job?"> asks before it posts.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}, true);

// An unsent draft may hold secrets, so signing out drops it, in this tab and in the other open ones.
const signOuts = new BroadcastChannel("sign-out");
signOuts.addEventListener("message", () => sessionStorage.clear());
document.addEventListener("submit", ({ target }) => {
  if (!target.matches("[action$='/accounts/logout/']")) return;
  signOuts.postMessage(null);
  sessionStorage.clear();
});

// <form data-autosubmit> applies a filter as soon as it changes.
document.addEventListener("change", ({ target }) => {
  if (target.matches("form[data-autosubmit] :is(select, [type=checkbox])")) target.form.requestSubmit();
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
