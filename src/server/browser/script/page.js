// What the other scripts share, and how a page is changed in place, so that scroll, focus and what
// was typed stay. All the scripts are joined into one module. After any change of the page, the
// event "shown" lets each of them do its part.

const find = (selector, root = document) => root.querySelector(selector);
const findAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const create = (tag, fields) => Object.assign(document.createElement(tag), fields);
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const announceShown = () => document.dispatchEvent(new Event("shown"));
const main = find("main");

/** It has the origin, since fetch refuses a relative URL on a page whose own holds a password. */
const BASE = location.origin + (document.body.dataset.base ?? "");
/** Without this, a refusal would open the browser's password dialog. */
const AS_HTML = { Accept: "text/html" };
const ownUrl = () => location.origin + location.pathname;

/** A record for this page that lasts as long as the tab. A browser may refuse to keep it. */
function tabRecord(name) {
  const key = `${name} ${location.pathname}`;
  const record = { values: {} };
  record.save = () => {
    try {
      sessionStorage.setItem(key, JSON.stringify(record.values));
    } catch {}
  };
  try {
    record.values = JSON.parse(sessionStorage.getItem(key)) ?? {};
  } catch {}
  return record;
}

/** The reader or a script sets these, so the server's HTML must not undo them. */
const OWN_ATTRIBUTES = ["open", "aria-busy"];

/** Makes a node like another. An element with an id is only ever reused for the same id. */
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
    while (next !== end) {
      next = next.nextSibling;
      old.removeChild(next ? next.previousSibling : old.lastChild);
    }
  };
  for (const wanted of [...fresh.childNodes]) {
    const sameId = wanted.id && byId.get(wanted.id);
    byId.delete(wanted.id);
    if (sameId?.parentNode === old) dropUntil(sameId);
    if (next?.nodeName === wanted.nodeName && next.id === wanted.id) {
      morph(next, wanted);
      next = next.nextSibling;
    } else {
      old.insertBefore(wanted, next);
    }
  }
  dropUntil(null);
}

/** Shows a whole page, or only its runs and history if the server sent no more. */
function show(html) {
  const fresh = parse(html);
  const focused = document.activeElement.id;
  // The form itself is kept: a field named `id` or `children` would hide that property of it.
  for (const selector of ["#fields", find("main", fresh) ? "main" : "#activity"]) {
    const [old, wanted] = [find(selector), find(selector, fresh)];
    if (old && wanted) morph(old, wanted);
  }
  document.title = fresh.title || document.title;
  document.getElementById(focused)?.focus({ preventScroll: true });
  announceShown();
}

/** In the reader's zone, and with its date unless that is today's. */
function describeTime(time) {
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
}

document.addEventListener("shown", () => {
  for (const time of findAll("time[datetime]:not(.chart time)")) {
    time.textContent = describeTime(new Date(time.dateTime));
  }
});
addEventListener("pageshow", announceShown);
