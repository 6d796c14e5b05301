// Sends files to the study's folder, one after another, and shows how far each has got.
import { address } from "../api.js";
import { byId, el, showProblem, soft } from "../dom.js";

let queue = Promise.resolve();

export function upload(files, whenSent) {
  for (const file of files) {
    const bar = el("progress", { value: 0, ariaLabel: `Copying ${file.name}` });
    const sending = new XMLHttpRequest(); // fetch cannot report an upload's progress
    const cancel = el("button", { className: "small" }, "Cancel");
    const item = el(
      "li",
      { className: "stack tight" },
      el("div", { className: "row spread" }, el("span", {}, el("b", {}, file.name), soft(" Copying…")), cancel),
      bar,
    );
    cancel.onclick = () => {
      item.remove();
      sending.abort();
    };
    byId("footage-uploads").append(item);
    byId("footage-card").hidden = false;
    queue = queue
      .then(() => item.isConnected && send(sending, file, bar))
      .catch(showProblem)
      .then(() => {
        item.remove();
        return whenSent();
      });
  }
}

function send(sending, file, bar) {
  return new Promise((done, fail) => {
    const broken = `${file.name} could not be copied. Check that it is a file and that Workface is running.`;
    sending.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / (total || 1));
    sending.onabort = done;
    sending.onerror = () => fail(new Error(broken));
    sending.onload = () => (sending.status < 300 ? done() : fail(new Error(sending.response?.detail ?? broken)));
    sending.responseType = "json";
    sending.open("PUT", address("study/footage", { name: file.name, modified_ms: file.lastModified }));
    sending.send(file);
  });
}

addEventListener("beforeunload", (event) => byId("footage-uploads").children.length && event.preventDefault());
