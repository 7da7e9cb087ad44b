// Keeps a page current: asks the server whether it has changed, and says so when there's no answer.

const POLL_EVERY = 2000;
const POLL_DURING_RUN = 500;
const WARN_AFTER = 8000;
const GIVE_UP_AFTER = 60_000;

let renderedAt = new Date();
let mustRender = "unsettled" in main.dataset;
let isSecondTry = mustRender;
let pollTimer;
let polling;

const startedRuns = () => findAll("#runs li:not(:has(.queued))").map((row) => `${row.id} ${row.dataset.live}`).join();

/** Asks for the whole page if that is due, and otherwise only for what has changed. */
async function poll({ render = false } = {}) {
  clearTimeout(pollTimer);
  polling?.abort();
  mustRender ||= render;
  if (document.hidden || !(mustRender || main.dataset.version || main.dataset.refresh)) return;
  const own = (polling = new AbortController());
  const isDue = mustRender || !main.dataset.version || untilRefresh() <= 0;
  const headers = { ...AS_HTML };
  if (!isDue) headers["Moonfence-Version"] = main.dataset.version;
  headers["Moonfence-Activity"] = find("#activity")?.dataset.version ?? "";
  // A server that hangs is reported early, though a slow page is still waited for.
  const warning = setTimeout(() => warn("The server is not answering."), WARN_AFTER);
  const giveUp = setTimeout(() => own.abort("timeout"), GIVE_UP_AFTER);
  try {
    // A node's query would make its call again. The index's holds the search.
    const query = find("#filter") ? location.search : "";
    const reply = await fetch(ownUrl() + query, { headers, signal: own.signal });
    const text = await reply.text();
    // The reader is no longer signed in, and a reload shows the form for that.
    if (reply.status === 401) return location.reload();
    if (!reply.ok) throw reply;
    const runsBefore = startedRuns();
    if (text) show(text);
    warn("");
    if (text.startsWith("<!doctype")) noteRender();
    // A run may have changed what the page shows.
    else if (startedRuns() !== runsBefore) mustRender = true;
  } catch (failure) {
    if (own !== polling || document.hidden) return;
    mustRender = true;
    const isRefusal = failure.status < 502;
    warn(isRefusal ? `The server answers ${failure.status} for this page.` : "The server can't be reached.");
  } finally {
    clearTimeout(warning);
    clearTimeout(giveUp);
  }
  planPoll();
}

/** A page that was edited as it rendered is rendered again, but only once: it may be editing itself. */
function noteRender() {
  renderedAt = new Date();
  isSecondTry = mustRender = "unsettled" in main.dataset && !isSecondTry;
}

function untilRefresh() {
  const interval = Math.max(Number(main.dataset.refresh ?? Infinity), 1000);
  return interval - (Date.now() - renderedAt);
}

function planPoll() {
  if (!main.dataset.version && !main.dataset.refresh) return;
  find("#updated").textContent = `Updated ${describeTime(renderedAt)}`;
  const pause = find("#runs [data-live]") ? POLL_DURING_RUN : POLL_EVERY;
  const longest = main.dataset.version ? pause : GIVE_UP_AFTER;
  clearTimeout(pollTimer);
  pollTimer = setTimeout(poll, mustRender ? POLL_EVERY : Math.min(longest, untilRefresh() + 5));
}

function warn(trouble) {
  const banner = find("#trouble");
  const text = trouble && `${trouble} This was last current at ${describeTime(renderedAt)}.`;
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !trouble;
}

document.addEventListener("visibilitychange", () => poll());
// On Back, a browser may show the page just as it was left.
addEventListener("pageshow", ({ persisted }) => persisted && main.dataset.version && poll({ render: true }));
planPoll();
