// The index's search box.

function filterCards() {
  const words = find("#filter")?.value.toLowerCase().split(/\s+/);
  for (const card of words ? findAll(".cards li") : []) {
    card.hidden = !words.every((word) => card.textContent.toLowerCase().includes(word));
  }
}

/** The words go into the address, so that they are there on coming back. */
function search(words) {
  filterCards();
  history.replaceState(null, "", words ? `?${new URLSearchParams({ q: words })}` : "?");
  clearTimeout(pollTimer);
  pollTimer = setTimeout(() => poll({ render: true }), 250);
}

for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => target.id === "filter" && search(target.value));
}
document.addEventListener("shown", filterCards);
