// Comparing: ] and [ move over differences, j and k over all rows, and o unfolds the next stretch.
"use strict";

{
  const next = (selector, step) => {
    const here = document.activeElement.closest(".facing, .folded");
    const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
    const found = [...document.querySelectorAll(selector)].filter((one) => !here || here.compareDocumentPosition(one) & side);
    return found.at(step > 0 ? 0 : -1);
  };

  const move = (selector, step, none) => () => {
    const row = next(selector, step);
    if (!row) return replaylog.say(none);
    row.focus({ preventScroll: true });
    row.scrollIntoView({ block: row.matches(".differs") ? "start" : "nearest" });
    if (row.id) history.replaceState(null, "", `#${row.id}`);
  };

  if (document.querySelector(".aligned")) {
    Object.assign(replaylog.keys, {
      "]": move(".differs, .later", 1, "No later difference"),
      "[": move(".differs", -1, "No earlier difference"),
      j: move(".facing, .folded", 1, "This is the end"),
      k: move(".facing, .folded", -1, "This is the beginning"),
      o: () => (document.activeElement.closest(".folded") ?? next(".folded", 1))?.click(),
    });
  }

  // Focus would be lost with the bar that its rows replace, so it goes to the first of them.
  let beforeBar = null;
  document.addEventListener("htmx:beforeSwap", ({ target }) => {
    beforeBar = target.matches(".folded:focus") ? target.previousElementSibling : null;
  });
  document.addEventListener("htmx:afterSettle", () => {
    beforeBar?.nextElementSibling?.focus({ preventScroll: true });
    beforeBar = null;
  });
}
