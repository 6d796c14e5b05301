// Takes files that are dropped anywhere on the page, which the browser would otherwise open.
import { guarded } from "../dom.js";

export function acceptDrops() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener(
    "drop",
    guarded(async (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      highlight(false);
      const files = [...event.dataTransfer.files];
      location.hash = "footage";
      (await import("./view.js")).bringIn(files);
    }),
  );
}
