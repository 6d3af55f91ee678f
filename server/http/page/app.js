import { addPhotos } from "./fundus.js";
import { openVisits } from "./child.js";
import { filesIn } from "./files.js";

const onChildView = () => location.hash === "#child";

function showView() {
  document.querySelector("#fundus-view").hidden = onChildView();
  document.querySelector("#child-view").hidden = !onChildView();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = (link.hash === "#child") === onChildView() ? "page" : null;
  }
}

addEventListener("hashchange", showView);
showView();

for (const button of document.querySelectorAll("[data-print]")) button.onclick = () => print();

// Anywhere on the page, since a file dropped beside the target would replace the page.
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", async (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const files = await filesIn(event.dataTransfer);
  if (files.length === 0) return;
  if (onChildView()) openVisits(files.map(({ file }) => file));
  else addPhotos(files);
});
