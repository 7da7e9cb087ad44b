// The editor of a node's source, and the index's way to a new one.

const editor = find("#editor");
const source = find("#source");
let savedText = source?.value;

async function save() {
  const button = find("#save");
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  const text = source.value;
  const poke = { path: ".content", value: text, level: "raw", create: true };
  const { data, error } = await post(editor.dataset.path, JSON.stringify(poke), { "If-Match": editor.dataset.etag });
  if (!error) noteSaved(text, data.etag);
  else if (error.kind === "stale") await compareWithFile(text);
  else showRefusal(error);
  button.ariaBusy = null;
}

function noteSaved(text, etag) {
  savedText = text;
  editor.dataset.etag = etag;
  find("#refusal").replaceChildren();
  find("#conflict").hidden = true;
  showSaveState(`Saved at ${describeTime(new Date())}`);
}

function showSaveState(ifSaved = "") {
  find("#save-state").textContent = source.value === savedText ? ifSaved : "Not saved";
}

/** Shows the file beside the text. Until the reader chooses, each save is refused again. */
async function compareWithFile(text) {
  let current;
  try {
    const reply = await fetch(ownUrl() + location.search, { headers: AS_HTML });
    current = find("#editor", parse(await reply.text()));
  } catch {}
  if (!current) return showRefusal({ message: "the file has changed, and can't be read now" });
  const theirs = find("#source", current).value;
  // An earlier save may have succeeded, and only its answer have been lost.
  if (theirs === text) return noteSaved(text, current.dataset.etag);
  const change = "absent" in current.dataset ? "been moved or removed" : "changed";
  showRefusal({ message: `the file has ${change} since you opened it`, hint: "Both versions are below." });
  Object.assign(find("#conflict"), { hidden: false }).dataset.etag = current.dataset.etag;
  find("#theirs").value = theirs;
}

function showRefusal({ isLost, message, hint, slug, line }) {
  const isHere = line && slug === editor.dataset.slug;
  const problem = problemOf({ hint });
  problem.firstChild.textContent = isLost
    ? `${message} It may not have been saved, so save again.`
    : `Not saved: ${isHere ? `line ${line}: ` : ""}${message}`;
  find("#refusal").replaceChildren(problem);
  if (isHere) selectLine(line);
}

function selectLine(number) {
  const lines = source.value.split("\n").slice(0, number);
  const end = lines.join("\n").length;
  // A browser scrolls to the caret when the area gets the focus, but not to a selection.
  source.blur();
  source.setSelectionRange(end, end);
  source.focus();
  source.setSelectionRange(end - lines.at(-1).length, end);
}

if (editor) {
  let lastKey;
  source.addEventListener("keydown", (event) => {
    // Escape and then Tab leaves the area, for those who have only a keyboard.
    const hasModifier = event.shiftKey || event.ctrlKey || event.altKey || event.metaKey;
    if (event.key === "Tab" && !hasModifier && lastKey !== "Escape") {
      event.preventDefault();
      // Tab must not wipe out a selection. Unlike setting the value, this command can be undone.
      source.selectionEnd = source.selectionStart;
      document.execCommand("insertText", false, "\t");
    }
    lastKey = event.key;
  });
  source.addEventListener("input", () => showSaveState());
  document.addEventListener("keydown", (event) => {
    // On a keyboard with no Latin letters, only the key's place tells.
    const isS = /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() === "s" : event.code === "KeyS";
    if (!isS || !(event.ctrlKey || event.metaKey) || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) save();
  });
  find("#save").addEventListener("click", save);
  find("#overwrite").addEventListener("click", () => {
    editor.dataset.etag = find("#conflict").dataset.etag;
    save();
  });
  addEventListener("beforeunload", (event) => source.value !== savedText && event.preventDefault());
}

find("#new-node")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const slug = find("#new-node input").value.trim().replace(/\.md$/, "");
  // The slashes are escaped only beside a dot, where a browser would resolve `..` by itself.
  const path = encodeURIComponent(slug).replace(/(?<!\.)%2F(?!\.)/g, "/");
  location.href = `${BASE}/view/${path}?_edit`;
});
