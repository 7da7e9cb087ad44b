// Follows a run that the form or a button has started, also after a reload.

/** For the id of each outcome that shows a run, the path that gives the run's HTML. */
const followed = tabRecord("runs");
let followTimer;

/** Gives null if the run is gone, and nothing if the server should be asked again. */
async function fetchRun(path) {
  try {
    const reply = await fetch(BASE + path, { headers: AS_HTML });
    if (reply.ok) return find(".run", parse(await reply.text()));
    if (reply.status < 500 && reply.status !== 429) return null;
  } catch {}
}

async function followRuns() {
  for (const run of document.hidden ? [] : findAll(".run[data-live]")) {
    const fresh = await fetchRun(run.dataset.source);
    if (fresh === null) run.replaceWith("The run has ended, or can no longer be read.");
    else if (fresh) morph(run, fresh);
    if (!run.isConnected || !run.matches("[data-live]")) poll({ render: true });
  }
  followTimer = undefined;
  announceShown();
}

document.addEventListener("shown", () => {
  for (const outcome of findAll("#result, .outcome").filter((it) => it.hasChildNodes())) {
    followed.values[outcome.id] = find(".run", outcome)?.dataset.source;
    followed.save();
  }
  if (find(".run[data-live]")) followTimer ??= setTimeout(followRuns, POLL_DURING_RUN);
});

Object.entries(followed.values).forEach(async ([id, path]) => {
  const [outcome, run] = [document.getElementById(id), await fetchRun(path)];
  if (!run || !outcome || outcome.hasChildNodes()) return;
  outcome.append(run);
  if (outcome.matches(".outcome")) outcomes.add(outcome);
  announceShown();
});
