// Counts the ticked rows, and shows that a slow form is at work. Both work without this script.
(() => {
  const ticks = () => [...document.querySelectorAll(".tick")];

  function countTicks() {
    const all = document.getElementById("tick-all");
    if (!all) return;
    const count = ticks().filter((tick) => tick.checked).length;
    all.checked = count === ticks().length;
    all.indeterminate = count > 0 && !all.checked;
    document.querySelector("#retry [name=ticked]").textContent = `Retry ${count} ticked ${count === 1 ? "row" : "rows"}`;
  }

  document.addEventListener("change", ({ target }) => {
    if (target.id === "tick-all") for (const tick of ticks()) tick.checked = target.checked;
    if (target.matches("#tick-all, .tick")) countTicks();
  });

  document.addEventListener("submit", (event) => {
    const { target: form, submitter: button } = event;
    if (!form.dataset.busy || !button) return;
    if (form.ariaBusy) return event.preventDefault();
    const label = button.textContent;
    form.ariaBusy = "true";
    button.classList.add("busy");
    button.textContent = form.dataset.busy;
    // Back may bring this very page out of the browser's cache.
    addEventListener("pagehide", () => {
      form.ariaBusy = null;
      button.classList.remove("busy");
      button.textContent = label;
    }, { once: true });
  });

  addEventListener("pageshow", countTicks);
})();
