// The index's search box.

/** Shows the cards that have all the words, in open folders. Without words, a folder is as it was. */
function filterCards() {
  if (!find("#filter")) return;
  const words = find("#filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const card of findAll(".cards li")) {
    const text = `${card.dataset.slug} ${card.textContent}`.toLowerCase();
    card.hidden = !words.every((word) => text.includes(word));
  }
  for (const folder of findAll("#tree details")) {
    folder.hidden = !find("li:not([hidden])", folder);
    if (words.length) {
      folder.wasOpen ??= folder.open;
      folder.open = true;
    } else {
      folder.open = folder.wasOpen ?? folder.open;
      delete folder.wasOpen;
    }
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
