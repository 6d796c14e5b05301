// A form of settings. Edits outlive a change of view, and leaving the page with some asks first.
import { guarded } from "./dom.js";
import { site } from "./site.js";

export class SettingsForm {
  unsaved = false;

  #form;
  #state;
  #showing;
  #load;

  /** `load()` fills the form from the service. `save()` may return a remark on what it did. */
  constructor(form, { load, save }) {
    this.#state = form.querySelector("[role=status]");
    this.#form = form;
    this.#load = load;
    let saving = false;
    form.addEventListener("input", ({ target }) => "view" in target.dataset || this.change());
    form.querySelector("[data-discard]").onclick = guarded(() => this.reload());
    const submit = guarded(async () => {
      this.#state.textContent = site.study ? "Saving, and redoing the figures…" : "Saving…";
      const remark = await save().catch((error) => {
        this.change();
        throw error;
      });
      await this.reload();
      this.#state.textContent = site.keeps_settings ? (remark ?? "Saved") : UNKEPT;
    });
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (saving) return;
      saving = true;
      await submit();
      saving = false;
    };
    addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
  }

  change() {
    this.unsaved = true;
    this.#state.textContent = "Not saved yet";
  }

  /** Until it is filled it takes no input, which would be overwritten. */
  async show() {
    if (this.unsaved) return;
    this.#form.inert = true;
    await (this.#showing ??= this.reload().finally(() => {
      this.#form.inert = false;
      this.#showing = null;
    }));
  }

  async reload() {
    await this.#load();
    this.unsaved = false;
    this.#state.textContent = "";
  }
}

const UNKEPT = "In use until this run stops, but not kept. Start Workface with --data-dir or --config to keep it.";
