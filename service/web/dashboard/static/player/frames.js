// Fetches footage a frame at a time. The service masks each one, so no hidden pixel reaches the page.
import { request } from "../api.js";

const RETRY_MS = 1000;

export class Frames {
  /** `{image, time, until, askedFor}`, or `{reason}` in place of an image. */
  latest;

  #source;
  #onLoad;
  #loading = false;

  constructor(source, onLoad) {
    this.#source = source;
    this.#onLoad = onLoad;
  }

  /** The latest frame. One request runs at a time, so a slow link skips frames and never queues. */
  at(time) {
    const { latest } = this;
    if (latest && (latest.askedFor === time || (latest.time <= time && time < latest.until))) {
      latest.askedFor = time;
    } else if (!this.#loading) {
      this.#load(time);
    }
    return latest;
  }

  async #load(askedFor) {
    this.#loading = true;
    const frame = await this.#fetch(askedFor).catch(() => null);
    this.latest?.image?.close();
    this.latest = frame ? { ...frame, askedFor } : { reason: "The picture cannot be loaded. Trying again…" };
    if (!frame) {
      this.#onLoad();
      await new Promise((wake) => setTimeout(wake, RETRY_MS));
    }
    this.#loading = false;
    this.#onLoad();
  }

  async #fetch(t) {
    const response = await request("GET", "review/frame", { query: { source: this.#source, t } });
    if (response.status === 204) return { reason: "There is no footage of this moment." };
    const [time, until] = response.headers.get("Frame-Seconds").split(" ").map(Number);
    return { image: await createImageBitmap(await response.blob()), time, until };
  }
}
