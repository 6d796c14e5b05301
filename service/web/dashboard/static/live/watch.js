// The one connection to the box. It reconnects by itself and fills in what it missed.
import { address, get } from "../api.js";
import { byId } from "../dom.js";
import { loadSite } from "../site.js";
import { Crew, FEED_LENGTH, REMEMBERED_S } from "./crew.js";
import { showConnection } from "./trouble.js";

/** The box sends its status every second, so this much silence is a dead link. */
const SILENCE_MS = 10_000;
const NO_STATUS = { sources: [], links: [], alerts: [] };
const RETRY_MS = { first: 500, longest: 5000 };

class Watch {
  crews = new Map();
  status = NO_STATUS;
  /** Null until the first attempt has ended. */
  connected = null;
  /** When the latest status came, by the browser's clock. */
  heardMs = null;
  /** Counts events, so that a view can tell when it must draw again. */
  version = 0;

  /** Rises whenever what was fetched may be out of date. */
  #edition = 0;
  #fetched = new Map();
  #retryMs = RETRY_MS.first;

  start() {
    const url = address("stream", { pose: true });
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url);
    let silence;
    const lose = () => {
      clearTimeout(silence);
      socket.onmessage = socket.onclose = null;
      socket.close();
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
      this.#handle(event);
    };
  }

  crew(source) {
    if (!this.crews.has(source)) this.crews.set(source, new Crew());
    return this.crews.get(source);
  }

  /** Fetches a camera's recent history when it is first looked at, and again when that changes. */
  async fill(source) {
    const [crew, edition] = [this.crew(source), this.#edition];
    if (this.#fetched.get(source) === edition || !crew.now || !this.connected) return;
    this.#fetched.set(source, edition);
    const from = new Date((crew.now - REMEMBERED_S) * 1000).toISOString();
    try {
      const feed = { source, type: "goal,deviation,alert", newest: true, limit: FEED_LENGTH };
      const { items } = await get("events", feed);
      for (let after = 0; after !== null; ) {
        const page = await get("events", { source, type: "segment,gap", from, after, limit: 1000 });
        items.push(...page.items);
        after = page.next;
      }
      if (edition !== this.#edition) return;
      for (const event of items) crew.onStored(event, edition);
      crew.forgetEditionsBefore(edition);
      this.version++;
    } catch {
      // The stream reports a lost link. Anything else may pass.
      setTimeout(() => this.#fetched.delete(source), RETRY_MS.longest);
    }
  }

  #handle(event) {
    const { type, [type]: body } = event;
    this.version++;
    if (type === "hello") this.#onHello();
    else if (type === "status") this.#onStatus(body);
    else if (type === "pose") this.crew(body.source).onPose(body);
    else if (type === "current") this.crew(body.source).onCurrent(body);
    else this.crew(body.source).onStored(event, this.#edition);
  }

  #onHello() {
    this.#edition++;
    for (const crew of this.crews.values()) crew.forgetThePresent();
    [this.status, this.heardMs] = [NO_STATUS, null];
    this.#setConnected(true);
  }

  #onStatus(status) {
    if (this.heardMs && status.history_version !== this.status.history_version) {
      this.#edition++;
      for (const crew of this.crews.values()) crew.forgetProvisional();
    }
    [this.status, this.heardMs] = [status, Date.now()];
    const names = new Set(status.sources.map((source) => source.name));
    for (const [name, crew] of this.crews) if (crew.status && !names.has(name)) crew.forgetThePresent();
    for (const source of status.sources) this.crew(source.name).onStatus(source);
    byId("simulated").hidden = !status.sources.some((source) => source.simulated);
    showConnection(this);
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
    showConnection(this);
  }
}

export const watch = new Watch();
