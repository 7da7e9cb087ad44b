// Keeps a page current, and sends its form, buttons and checkboxes.

const LOOK_EVERY = 2000;
const LONGEST_LOOK = 8000;
const LONGEST_RENDER = 60_000;

const find = (selector, root = document) => root.querySelector(selector);
const main = find("main");

/** The origin is spelt out, since fetch refuses an address that inherits a password. */
const request = (path, options) => fetch(location.origin + path, options);

// Changing the page in place, so that scroll, focus and what was typed stay.

/** What the reader or this script has set, and the server knows nothing of. */
const OWN_ATTRIBUTES = ["open", "aria-busy"];

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old.type === "checkbox" && !old.ariaBusy) old.checked = old.defaultChecked;

  const byId = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  const dropUntil = (end) => {
    while (next !== end) [next] = [next.nextSibling, next.remove()];
  };
  for (const wanted of [...fresh.childNodes]) {
    const namesake = wanted.id && byId.get(wanted.id);
    byId.delete(wanted.id);
    if (namesake?.parentNode === old) dropUntil(namesake);
    if (next?.nodeName === wanted.nodeName && next.id === wanted.id) {
      morph(next, wanted);
      next = next.nextSibling;
    } else {
      old.insertBefore(wanted, next);
    }
  }
  dropUntil(null);
}

/** Shows a whole page, or the one part of it that was sent. */
function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement.id;
  // A form's properties are shadowed by its fields' names, so only what is inside it is reached.
  for (const selector of ["#fields", find("main", fresh) ? "main" : "#activity"]) {
    const [old, wanted] = [find(selector), find(selector, fresh)];
    if (old && wanted) morph(old, wanted);
  }
  document.title = fresh.title || document.title;
  document.getElementById(focused)?.focus({ preventScroll: true });
  document.dispatchEvent(new Event("shown"));
}

/** In the reader's zone, and with its date unless that is today's. */
function describe(time) {
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
}

// Staying current.

let renderedAt = new Date();
let mustRender = "unsettled" in main.dataset;
let isSecondTry = mustRender;
let timer;
let looking;

/** Asks for the page if it is due, and otherwise whether it has changed. */
async function look({ render = false } = {}) {
  clearTimeout(timer);
  looking?.abort();
  mustRender ||= render;
  if (document.hidden || !(mustRender || main.dataset.version || main.dataset.refresh)) return;
  const own = (looking = new AbortController());
  const isDue = mustRender || !main.dataset.version || untilDue() <= 0;
  const headers = isDue ? {} : { "Moonfence-Version": main.dataset.version };
  headers["Moonfence-Activity"] = find("#activity")?.dataset.version ?? "";
  // A server that hangs is reported early, though a slow page is still waited for.
  const warning = setTimeout(() => warn("The server is not answering."), LONGEST_LOOK);
  const giveUp = setTimeout(() => own.abort("timeout"), LONGEST_RENDER);
  try {
    const query = find("#filter") ? location.search : "";
    const reply = await request(location.pathname + query, { headers, signal: own.signal });
    const text = await reply.text();
    if (!reply.ok) throw reply;
    if (text) show(text);
    if (text.startsWith("<!doctype")) noteRender();
    warn("");
  } catch (failure) {
    if (own !== looking || document.hidden) return;
    mustRender = true;
    const isRefusal = failure.status < 502;
    warn(isRefusal ? `The server answers ${failure.status} for this page.` : "The server can't be reached.");
  } finally {
    clearTimeout(warning);
    clearTimeout(giveUp);
  }
  plan();
}

/** A page that was edited as it rendered is rendered once more, and no more: it may edit itself. */
function noteRender() {
  renderedAt = new Date();
  isSecondTry = mustRender = "unsettled" in main.dataset && !isSecondTry;
}

function untilDue() {
  const interval = Math.max(Number(main.dataset.refresh ?? Infinity), 1000);
  return interval - (Date.now() - renderedAt);
}

function plan() {
  if (!main.dataset.version && !main.dataset.refresh) return;
  find("#updated").textContent = `Updated ${describe(renderedAt)}`;
  const pause = find("#activity .running, #activity .queued") ? LOOK_EVERY / 4 : LOOK_EVERY;
  const longest = main.dataset.version ? pause : LONGEST_RENDER;
  clearTimeout(timer);
  timer = setTimeout(look, mustRender ? LOOK_EVERY : Math.min(longest, untilDue() + 5));
}

function warn(trouble) {
  const banner = find("#trouble");
  const text = trouble && `${trouble} This was last current at ${describe(renderedAt)}.`;
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !trouble;
}

// Acting.

/** Posts, unless the control is still busy, and shows what came of it. Tells whether it succeeded. */
async function act(control, outcome, path, body) {
  if (control.ariaBusy) return false;
  control.ariaBusy = outcome.ariaBusy = "true";
  try {
    const reply = await request(path, { method: "POST", headers: { Accept: "text/html" }, body });
    const type = reply.headers.get("Content-Type") ?? "";
    if (type.includes("json")) {
      const { error } = await reply.json();
      if (error) throw new Error(error.message);
    } else if (reply.headers.has("Content-Security-Policy")) {
      outcome.innerHTML = await reply.text();
      document.dispatchEvent(new Event("shown"));
    } else {
      throw new Error(`a proxy answered ${reply.status}`);
    }
    return reply.ok;
  } catch (failure) {
    const note = Object.assign(document.createElement("div"), { className: "problem" });
    note.textContent = `That failed: ${failure.message}`;
    outcome.replaceChildren(note);
    return false;
  } finally {
    control.ariaBusy = outcome.ariaBusy = null;
    if (outcome.hasChildNodes()) outcome.scrollIntoView({ block: "nearest" });
  }
}

async function call(event) {
  event.preventDefault();
  const panel = find("#call");
  const body = new URLSearchParams();
  for (const field of panel.querySelectorAll("[name]")) {
    const text = field.type === "checkbox" ? String(field.checked) : field.value;
    if (text !== field.dataset.unless) body.append(field.name, text);
  }
  if (event.submitter?.hasAttribute("data-background")) body.append("_background", "true");
  await act(find(".buttons", panel), find("#result"), `${panel.dataset.path}?_format=markdown`, body);
  look();
}

async function press(button) {
  const { path, body, confirm } = button.dataset;
  if (button.ariaBusy || (confirm !== undefined && !window.confirm(`${button.textContent}?`))) return;
  await act(button, button.closest(".action")?.lastChild ?? find("#notice"), path, body);
  look({ render: path.startsWith("/api/press/") });
}

/** The task's text goes along, so that another task that has taken its place is left alone. */
async function tick(box) {
  const [text, done] = [box.ariaLabel, box.checked];
  const poke = { path: box.dataset.task, value: { done }, if_value: { text, done: !done } };
  const isSaved = await act(box, find("#notice"), box.dataset.path, JSON.stringify(poke));
  box.checked = box.defaultChecked = isSaved === done;
  look();
}

function filter() {
  const words = find("#filter")?.value.toLowerCase().split(/\s+/);
  for (const card of words ? document.querySelectorAll(".cards li") : []) {
    card.hidden = !words.every((word) => card.textContent.toLowerCase().includes(word));
  }
}

/** The words go into the address, so that they are there on coming back. */
function search(words) {
  filter();
  history.replaceState(null, "", words ? `?${new URLSearchParams({ q: words })}` : "?");
  clearTimeout(timer);
  timer = setTimeout(() => look({ render: true }), 250);
}

document.addEventListener("submit", call);

document.addEventListener("click", (event) => {
  find("#notice").replaceChildren();
  const control = Element.prototype.closest.call(event.target, "button, input[data-path]");
  if (!control) return;
  // A quick call is over before the second half of a double click.
  if (event.detail > 1 || control.ariaBusy) event.preventDefault();
  else if (control.type === "checkbox") tick(control);
  else if (control.type === "button") press(control);
});

for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => {
    if (target.id === "filter") search(target.value);
    target.closest("#fields label")?.setAttribute("data-keep", "");
  });
}

document.addEventListener("shown", () => {
  for (const time of document.querySelectorAll("time[datetime]")) {
    time.textContent = describe(new Date(time.dateTime));
  }
  filter();
});

document.addEventListener("visibilitychange", () => look());
window.addEventListener("pageshow", () => document.dispatchEvent(new Event("shown")));
plan();
