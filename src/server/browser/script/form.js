// The form that calls a node.

const formFields = () => findAll("#call [name]");
const textOf = (field) => (field.type === "checkbox" ? String(field.checked) : field.value);

/** A list is JSON, or has one item to a line, which the server types as it does repeated keys. */
function textsToSend(field) {
  const text = textOf(field);
  if (text === field.dataset.unless) return [];
  if (field.dataset.type !== "array" || text.trimStart().startsWith("[")) return [text];
  const items = text.split("\n").map((line) => line.trim()).filter(Boolean);
  return items.length ? items : ["[]"];
}

async function call(event) {
  event.preventDefault();
  const [panel, result] = [find("#call"), find("#result")];
  const buttons = find(".buttons", panel);
  if (buttons.ariaBusy) return;
  const body = new URLSearchParams(formFields().flatMap((it) => textsToSend(it).map((text) => [it.name, text])));
  if (event.submitter?.hasAttribute("data-background")) body.append("_background", "true");
  await act(buttons, result, `${panel.dataset.path}?_format=markdown`, body);
  markRefusedField();
  poll({ render: true });
}

/** Repeats the server's complaint about a parameter at its field, and brings that into view. */
function markRefusedField() {
  formFields().forEach(unmark);
  const problem = find("#result [data-parameter]");
  const field = formFields().find((it) => it.name === problem?.dataset.parameter);
  if (!field) return;
  const label = field.closest("label");
  const advice = field.dataset.type === "array" ? "\nOr type one item to a line." : "";
  field.ariaInvalid = "true";
  field.after(create("small", { className: "complaint", textContent: problem.dataset.message + advice }));
  label.setAttribute("data-keep", "");
  field.focus({ preventScroll: true });
  label.scrollIntoView({ block: "center" });
}

function unmark(field) {
  field.ariaInvalid = null;
  find(".complaint", field.closest("label"))?.remove();
}

// What was typed comes back after Back or a reload. Browsers differ in what they restore, and none
// tells the page, so the form turns theirs off.
const typed = tabRecord(`form${location.search}`);
if (performance.getEntriesByType("navigation")[0]?.type === "navigate" && find("#call")) {
  typed.values = {};
  typed.save();
}

function noteTyping({ target: field }) {
  if (!formFields().includes(field)) return;
  field.closest("label").setAttribute("data-keep", "");
  typed.values[field.name] = textOf(field);
  typed.save();
  unmark(field);
}

document.addEventListener("shown", () => {
  for (const field of formFields().filter((it) => Object.hasOwn(typed.values, it.name))) {
    const text = typed.values[field.name];
    field.closest("label").setAttribute("data-keep", "");
    if (field.type === "checkbox") field.checked = text === "true";
    else if (field.value !== text) field.value = text;
  }
});

// In a text of one line, Enter calls and Shift+Enter starts a second. A phone has no Shift+Enter.
document.addEventListener("keydown", (event) => {
  const field = event.target;
  if (event.key !== "Enter" || event.isComposing || !field.matches("#call textarea")) return;
  const isLine = field.matches(".line") && !field.value.includes("\n") && !matchMedia("(pointer: coarse)").matches;
  if (!(event.ctrlKey || event.metaKey || (isLine && !event.shiftKey))) return;
  event.preventDefault();
  if (!event.repeat) find("#call button").click();
});

for (const type of ["input", "change"]) document.addEventListener(type, noteTyping);
document.addEventListener("submit", (event) => find("#call")?.contains(event.target) && call(event));
