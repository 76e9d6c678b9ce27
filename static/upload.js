// Files dropped anywhere on the page, or chosen, are sent at once through the ordinary form.
(() => {
  const form = document.getElementById("upload");
  const input = form.elements.files;
  const holdsFiles = (event) => event.dataTransfer.types.includes("Files");

  function showBusy(busy) {
    form.classList.toggle("busy", busy);
    form.querySelector("progress").hidden = !busy;
    const names = input.files.length === 1 ? input.files[0].name : `${input.files.length} files`;
    form.querySelector("[role=status]").textContent = busy ? `Importing ${names}…` : "";
  }

  form.querySelector("button").hidden = true;
  form.addEventListener("submit", () => showBusy(true));
  input.addEventListener("change", () => input.files.length && form.requestSubmit());
  window.addEventListener("pageshow", () => {
    form.reset();
    showBusy(false);
  });

  document.addEventListener("dragover", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    form.classList.add("over");
  });
  document.addEventListener("dragleave", (event) => event.relatedTarget || form.classList.remove("over"));
  document.addEventListener("drop", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    form.classList.remove("over");
    if (form.classList.contains("busy")) return;
    input.files = event.dataTransfer.files;
    form.requestSubmit();
  });
})();
