// The submit page. The editor's text is the only truth; the server applies the form's changes to it.
import { createEditor } from "./editor.js";
import { createFields } from "./fields.js";
import { createFiles } from "./files.js";
import { textFixes } from "./pasted.js";

const PAUSE_MS = 200;
const RETRY_MS = 3000;
const CHANGES_PER_REQUEST = 20;
const byId = (id) => document.getElementById(id);
const form = byId("submit");
const data = JSON.parse(byId("submit-data").textContent);

// A draft lives as long as its tab. Storage may be full or switched off, and the page works without it.
const draftName = `spec-draft:${form.dataset.user}:${location.search}`;
function withStorage(use) {
  try { return use(sessionStorage); } catch { return null; }
}
const saveDraft = () => withStorage((storage) => storage.setItem(draftName, JSON.stringify({ text: editor.text(), key: form.elements.key.value })));
const dropDraft = () => withStorage((storage) => storage.removeItem(draftName));

const changes = new Map(); // by path: made in the form, and not yet in the text
let openedFile = null;
let stale = false; // what is drawn is behind what was typed
let timer;
let reviewing = Promise.resolve(true);

byId("editor").hidden = false;
byId("spec").hidden = true;
const editor = createEditor(byId("editor"), data.state.text, data.schema);
const showFields = createFields(byId("fields"), change);
const files = createFiles(byId("files"), data.kept, data.limits, {
  changed: reviewSoon,
  useAsWorkdir: () => change({ path: ["workdir"], value: "." }),
  refuse: notify,
});

function notify(message) {
  Object.assign(byId("notice"), { textContent: message ?? "", hidden: !message });
}

function change(what) {
  changes.set(JSON.stringify(what.path), what);
  reviewSoon();
}

function reviewSoon(delay = PAUSE_MS) {
  stale = true;
  form.ariaBusy = "true";
  clearTimeout(timer);
  timer = setTimeout(reviewNow, delay);
}

// One request at a time, so that replies cannot overtake each other. Resolves to whether the server answered.
function reviewNow() {
  reviewing = reviewing.then(async () => {
    try {
      while (stale) await review();
      form.ariaBusy = "false";
      return true;
    } catch (error) {
      notify(`${error.message} Your text is kept.`);
      stale = true;
      if (error.passing) reviewSoon(RETRY_MS);
      return false;
    }
  });
  return reviewing;
}

async function review() {
  stale = false;
  const [text, sent, file] = [editor.text(), [...changes].slice(0, CHANGES_PER_REQUEST), openedFile];
  const body = newBody();
  body.set("changes", JSON.stringify(sent.map(([, what]) => what)));
  body.set("paths", JSON.stringify(files.paths()));
  if (file) body.set("spec_file", file);
  openedFile = null;
  const state = await post(form.dataset.review, body);
  // Typing went on meanwhile: the same changes go again, on the newer text.
  if (editor.text() !== text) return void (openedFile ??= file);
  for (const [path, what] of sent) if (changes.get(path) === what) changes.delete(path);
  const behind = stale || changes.size > 0;
  editor.setText(state.text);
  stale = behind;
  if (!changes.size) draw(state, sent.length > 0 && !state.notice);
}

function newBody() {
  const body = new FormData(form);
  body.set("spec", editor.text());
  return body;
}

async function post(url, body) {
  // The cookie, since a sign-in in another tab replaces the token that this page was given.
  const token = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
  if (token) body.set("csrfmiddlewaretoken", token);
  const response = await fetch(url, { method: "POST", body, headers: { Accept: "application/json" } }).catch(() => null);
  if (!response || response.status >= 500) {
    const orFile = body.has("files") ? ", or an attached file has changed and must be attached again" : "";
    throw Object.assign(new Error(`The server is not answering${orFile}.`), { passing: true });
  }
  if (response.redirected || response.status === 403) throw new Error("You are signed out. Reload the page to sign in.");
  const state = await response.json().catch(() => null);
  if (!state?.url && !state?.review) throw new Error("The server did not take this: it may be too large.");
  return state;
}

const drawn = {};
function draw(state, keepFocused = false) {
  for (const part of ["review", "summary"]) {
    if (drawn[part] !== state[part]) byId(part).innerHTML = drawn[part] = state[part];
  }
  byId("form-paused").hidden = Boolean(state.values);
  showFields(state.values, state.problems, keepFocused);
  editor.showProblems(state.problems);
  notify(state.notice);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (byId("send").disabled) return;
  byId("send").disabled = true;
  try {
    if (await reviewNow()) {
      const body = newBody();
      files.addTo(body);
      saveDraft();
      const state = await post(location.href, body);
      if (state.url) {
        dropDraft();
        return location.assign(state.url);
      }
      draw({ ...state, notice: `Not submitted. ${state.problems[0].message}` });
    }
  } catch (error) {
    notify(`${error.message} Your text is kept, and submitting it again will not make a second job.`);
  }
  byId("send").disabled = false;
  byId("send").focus();
});

form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
}, true);

byId("review").addEventListener("click", ({ target }) => {
  if (target.dataset.line) editor.goTo(Number(target.dataset.line));
  const { fix, at, change: wanted } = target.dataset;
  if (fix) editor.setText(textFixes[fix](editor.text(), Number(at)));
  if (wanted) change(JSON.parse(wanted));
  if (fix || wanted) byId("review").focus({ preventScroll: true });
});

// The form's last change must reach the text first. Back finds the draft again.
byId("save-template").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!(await reviewNow())) return;
  event.target.elements.draft.value = editor.text();
  event.target.submit();
});

byId("open-file").addEventListener("change", ({ target }) => {
  [openedFile] = target.files;
  target.value = "";
  reviewSoon(0);
});

byId("restored").querySelector("button").addEventListener("click", () => {
  editor.setText(data.state.text);
  dropDraft();
  byId("restored").hidden = true;
});

// Back from the tab where a missing secret was stored.
addEventListener("focus", () => byId("problems")?.querySelector("a[target]") && reviewSoon(0));

// Back from the new job's page, this page needs a new key to make another job.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

draw(data.state);
editor.onChange(() => {
  saveDraft();
  reviewSoon();
});
const draft = withStorage((storage) => JSON.parse(storage.getItem(draftName)));
if (draft) {
  form.elements.key.value = draft.key;
  byId("restored").hidden = draft.text === data.state.text;
  editor.setText(draft.text);
}
