// The one connection to the box. It reconnects by itself and fills in what it missed.
import { address, get } from "../api.js";
import { byId, showProblem } from "../dom.js";
import { loadSite } from "../site.js";
import { Crew, REMEMBERED_S } from "./crew.js";

const FEED_LENGTH = 50;
/** How far back among stored events a new page looks for goals, deviations and gaps. */
const REPLAYED_EVENTS = 2000;
/** The box sends its status every second, so this much silence is a dead link. */
const SILENCE_MS = 10_000;
const RETRY_MS = { first: 500, longest: 5000 };

class Watch {
  crews = new Map();
  /** Goals and deviations, newest first. */
  feed = [];
  status = { sources: [] };
  /** Null until the first attempt has ended. */
  connected = null;
  /** Counts events, so that a view can tell when it must draw again. */
  version = 0;

  #storeId;
  #seq;
  #filled = new Set();
  #retryMs = RETRY_MS.first;

  start() {
    const url = address("stream", { pose: true, after: this.#seq });
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url);
    let silence;
    const leave = () => {
      clearTimeout(silence);
      socket.onmessage = socket.onclose = null;
      socket.close();
    };
    const lose = () => {
      leave();
      this.#setConnected(false);
      this.#retry();
    };
    const listen = () => {
      clearTimeout(silence);
      silence = setTimeout(lose, SILENCE_MS);
    };
    listen();
    socket.onclose = lose;
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.type !== "pose" && event.type !== "current") listen();
      if (event.type !== "hello") return this.handle(event);
      if (this.#resumes(event.hello)) return this.#setConnected(true);
      leave();
      this.start();
    };
  }

  crew(source) {
    if (!this.crews.has(source)) this.crews.set(source, new Crew());
    return this.crews.get(source);
  }

  handle({ type, seq, [type]: body }) {
    this.version++;
    this.#seq = seq ?? this.#seq;
    if (type === "status") this.#onStatus(body);
    else if (type === "pose") this.crew(body.source).onPose(body);
    else if (type === "current") this.crew(body.source).onCurrent(body);
    else if (type === "segment") this.crew(body.source).onSegment(body);
    else if (type === "gap") this.crew(body.source).onGap(body);
    else if (type === "goal" || type === "deviation") {
      this.feed = [{ type, ...body }, ...this.feed.slice(0, FEED_LENGTH - 1)];
    }
  }

  /** Fetches a camera's recent segments, once, when it is first looked at. */
  async fill(source) {
    const crew = this.crew(source);
    if (this.#filled.has(source) || !crew.now || !this.connected) return;
    this.#filled.add(source);
    const from = new Date((crew.now - REMEMBERED_S) * 1000).toISOString();
    for (let after = 0; after !== null; this.version++) {
      const page = await get("segments", { source, from, after }).catch(showProblem);
      for (const segment of page?.items ?? []) crew.onSegment(segment);
      after = page?.next ?? null;
    }
  }

  /** False if the stream must be opened again from another place. */
  #resumes({ store_id, newest_seq }) {
    const behind = newest_seq - this.#seq;
    if (store_id === this.#storeId && behind >= 0 && behind <= 2 * REPLAYED_EVENTS) return true;
    // A first visit, another store, or a long sleep: only the latest events matter.
    this.#storeId = store_id;
    this.#seq = Math.max(0, newest_seq - REPLAYED_EVENTS);
    this.crews.clear();
    this.#filled.clear();
    this.feed = [];
    return false;
  }

  #onStatus(status) {
    this.status = status;
    for (const source of status.sources) this.crew(source.name).onStatus(source);
    byId("simulated").hidden = !status.sources.some((source) => source.simulated);
  }

  #retry() {
    // Asking over HTTP first notices a login that has run out, and zones that have changed.
    const attempt = () => loadSite().then(() => this.start(), () => this.#retry());
    setTimeout(attempt, this.#retryMs);
    this.#retryMs = Math.min(2 * this.#retryMs, RETRY_MS.longest);
  }

  #setConnected(connected) {
    this.connected = connected;
    this.version++;
    if (connected) this.#retryMs = RETRY_MS.first;
    else this.#filled.clear(); // the link may have broken in the middle of a fill
    Object.assign(byId("connection"), {
      className: `pill ${connected ? "good" : "bad"}`,
      textContent: connected ? "Connected" : "Reconnecting",
    });
  }
}

export const watch = new Watch();
