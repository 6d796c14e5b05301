// Questions on a live box, which keeps no images: asked at random moments, as on a sampling tour.
import { request } from "../api.js";
import { byId } from "../dom.js";
import { keepPlace } from "../place.js";

const FRAMES = 6;
const FRAME_MS = 300;
/** The loop rests on the picture of the instant for this many frames. */
const REST_FRAMES = 4;
const fields = byId("audit-live").elements;
const picture = byId("audit-picture");
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export class LiveQuestions {
  help = "Press once for each worker in the camera's view, then Nobody else. With pictures, answer for the one on which they rest. Leave this page open for as long as the figures should hold.";
  /** From the round's start to its latest question. */
  scope;

  #round;
  #run;
  #frames = [];
  #loop;

  /** A `round` that the address names is carried on, so that a phone may reload the page. */
  async start({ round, from, source }) {
    this.#run = Symbol();
    const carriesOn = round && source === fields.camera.value;
    this.#round = carriesOn ? round : null;
    this.scope = { source: fields.camera.value };
    // Fail now, not after the first wait, if the camera has no picture.
    if (fields.picture.value) await this.#picture();
    const { time } = await this.#now();
    Object.assign(this.scope, { from: carriesOn ? from : time, to: time });
    keepPlace("audit", { source: this.scope.source, round: this.#round, from: this.scope.from });
  }

  stop() {
    this.#run = null;
    this.#forgetPictures();
  }

  /** The waits are exponential, so the crew cannot foresee a question and none falls in step with the work. */
  async next() {
    const run = this.#run;
    this.#forgetPictures();
    await sleep(-1000 * fields.pace.value * Math.log(1 - Math.random()));
    if (run !== this.#run) return undefined;
    await this.#film(FRAMES / 2, run);
    if (run !== this.#run) return undefined;
    const question = await this.#now();
    navigator.vibrate?.(300);
    await this.#film(FRAMES / 2, run);
    if (run !== this.#run) return undefined;
    this.scope.to = new Date(Date.parse(question.time) + 1).toISOString();
    return { ...question, workers: [] };
  }

  present() {
    const loop = this.#frames.flatMap((frame, n) => Array(n === FRAMES / 2 ? REST_FRAMES : 1).fill(frame));
    let shown = 0;
    const step = () => (picture.src = loop[shown++ % loop.length]);
    picture.hidden = !this.#frames.length;
    if (picture.hidden) return;
    step();
    this.#loop = setInterval(step, FRAME_MS);
  }

  async #now() {
    const query = { source: this.scope.source, round: this.#round };
    const question = await (await request("POST", "audit/now", { query })).json();
    this.#round = question.round;
    return question;
  }

  async #picture() {
    const response = await request("GET", "preview", { query: { source: this.scope.source } }).catch((error) => {
      throw new Error(`${error.message} To go on without pictures, judge from what you see on the spot.`);
    });
    return response.blob();
  }

  /** The pictures stay in this page's memory until the question is answered. */
  async #film(count, run) {
    for (let n = 0; n < count && fields.picture.value && run === this.#run; n++) {
      const frame = await this.#picture();
      if (run === this.#run) this.#frames.push(URL.createObjectURL(frame));
      if (n < count - 1) await sleep(FRAME_MS);
    }
  }

  #forgetPictures() {
    clearInterval(this.#loop);
    picture.hidden = true;
    picture.removeAttribute("src");
    for (const frame of this.#frames.splice(0)) URL.revokeObjectURL(frame);
  }
}
