// Sends what buttons and checkboxes ask for, and shows what came of it.

/** A click this soon after the last one, and this near it, is taken for half of a double tap. */
const DOUBLE_TAP = { milliseconds: 1500, pixels: 16 };

const notice = find("#notice");

/** Posts, and gives `html` or `data` if that succeeded, and `html` or `error` if it didn't. */
async function post(path, body, headers) {
  let reply;
  try {
    reply = await fetch(BASE + path, { method: "POST", headers: { ...AS_HTML, ...headers }, body });
    if (reply.headers.get("Content-Type")?.includes("json")) {
      const data = await reply.json();
      if (reply.ok || data.error?.kind) return { ok: reply.ok, data, error: data.error };
    } else if (reply.headers.get("Content-Security-Policy")?.includes("sha256-")) {
      // Only moonfence's own HTML is shown, and a proxy's error page lacks its policy.
      return { ok: reply.ok, html: await reply.text() };
    }
  } catch {
    reply = undefined;
  }
  const cause = reply ? `A proxy answered ${reply.status}.` : "No answer came from the server.";
  const mayHaveRun = !reply || reply.status >= 500;
  return { error: { isLost: mayHaveRun, message: cause } };
}

function problemOf({ isLost, message, hint = "" }) {
  const text = isLost ? `${message} It may have run, so check before you try again.` : `That failed: ${message}`;
  const problem = create("div", { className: "problem" });
  problem.append(create("p", { textContent: text }), create("p", { className: "quiet", textContent: hint }));
  return problem;
}

/** Posts, unless the control is still busy, and shows the outcome. Tells whether it succeeded. */
async function act(control, outcome, path, body) {
  if (control.ariaBusy) return false;
  control.ariaBusy = outcome.ariaBusy = "true";
  const { ok, html, error } = await post(path, body);
  control.ariaBusy = outcome.ariaBusy = null;
  if (error) outcome.replaceChildren(problemOf(error));
  else if (html) outcome.innerHTML = html;
  announceShown();
  if (outcome.hasChildNodes()) outcome.scrollIntoView({ block: "nearest" });
  return Boolean(ok);
}

/** The outcomes of the buttons that have been pressed. */
const outcomes = new Set();

async function press(button) {
  const { path, body, confirm } = button.dataset;
  if (confirm !== undefined && !window.confirm(`${button.textContent}?`)) return;
  const outcome = find(":scope > .outcome", button.parentNode);
  await act(button, outcome ?? notice, path, body);
  if (outcome) outcomes.add(outcome);
  rescueOutcomes();
  poll({ render: Boolean(outcome) });
}

/** An edit of a button replaces it, and its outcome would vanish unread. */
function rescueOutcomes() {
  for (const outcome of outcomes) {
    if (!outcome.isConnected && outcomes.delete(outcome)) notice.append(...outcome.childNodes);
  }
}

async function tick(box) {
  const done = box.checked;
  const isSaved = await act(box, notice, box.dataset.path, JSON.stringify({ task: box.id, done }));
  box.checked = box.defaultChecked = isSaved ? done : !done;
  poll({ render: true });
}

let lastClick;

/** The first tap may have brought another control under the finger, which the second must not press. */
function isSecondTap(event, control) {
  if (event.detail > 1) return true;
  // The keyboard's clicks have no place.
  if (!event.detail || !lastClick) return false;
  // A reader may well mean to press a checkbox or a page's own button twice, but not Retry.
  if (lastClick.control === control && !control.matches("#activity button")) return false;
  const distance = Math.hypot(event.pageX - lastClick.pageX, event.pageY - lastClick.pageY);
  return event.timeStamp - lastClick.timeStamp < DOUBLE_TAP.milliseconds && distance < DOUBLE_TAP.pixels;
}

document.addEventListener("click", (event) => {
  if (!notice.contains(event.target)) notice.replaceChildren();
  // The target may be a form with a field named `closest`.
  const control = Element.prototype.closest.call(event.target, "button, input[data-task]");
  if (!control) return;
  if (control.ariaBusy || isSecondTap(event, control)) return event.preventDefault();
  lastClick = { control, pageX: event.pageX, pageY: event.pageY, timeStamp: event.timeStamp };
  if (control.type === "checkbox") tick(control);
  else if (control.dataset.path) press(control);
});

// A key that is held down would press a button, or send a form, again and again.
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches("button, input, select")) event.preventDefault();
});

document.addEventListener("shown", rescueOutcomes);
