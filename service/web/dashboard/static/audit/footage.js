// Questions about recorded footage: each plays around its instant, with one worker marked.
import { request } from "../api.js";
import { byId } from "../dom.js";
import { Player } from "../player/player.js";

const [BEFORE_S, AFTER_S] = [1.8, 1.2];
/** The picture rests on the instant itself this long, at first and on each pass. */
const HOLD_MS = 700;
const AHEAD = 6;

const same = (a, b) => a.source === b.source && a.time === b.time;

export class FootageQuestions {
  help = "Answer for the instant at which the picture rests. Everyone who is tracked has an outline: first click on anyone who has none.";

  #queue = [];
  #taken = [];
  #scope;
  #player;
  #question;
  #source;
  #hold;
  #isLeadingIn = false;

  constructor(onPick) {
    this.#player = new Player(byId("audit-player"), { onTime: (time) => this.#follow(time), onPick });
  }

  start(scope) {
    [this.#scope, this.#queue, this.#taken, this.#source] = [scope, [], [], null];
    byId("audit-footage").hidden = false;
  }

  stop() {
    clearTimeout(this.#hold);
    this.#question = null;
    this.#player.close();
    byId("audit-footage").hidden = true;
  }

  get scope() {
    return this.#scope;
  }

  async next() {
    if (!this.#queue.length) await this.refill();
    const question = this.#queue.shift();
    if (question) this.#taken = [question, ...this.#taken.slice(0, AHEAD)];
    return question;
  }

  /** The service lists again a question whose answer is still on its way. */
  async refill() {
    const query = { ...this.#scope, count: 2 * AHEAD };
    const listed = await (await request("POST", "audit/questions", { query })).json();
    this.#queue = listed.filter((each) => !this.#taken.some((taken) => same(taken, each)));
  }

  putBack(question) {
    this.#queue.unshift(question);
    this.#taken = this.#taken.filter((each) => each !== question);
  }

  async present(question) {
    clearTimeout(this.#hold);
    this.#question = null;
    this.#player.pause();
    if (question.source !== this.#source) await this.#player.open({ source: (this.#source = question.source) });
    this.#question = question;
    this.#rest();
  }

  mark(worker, pins) {
    // Marking nobody's number still outlines everyone who is tracked.
    this.#player.show({ marked: worker ?? -1, overlays: false, pins });
  }

  #rest() {
    const { time_s } = this.#question;
    this.#isLeadingIn = false;
    this.#player.seek(time_s);
    const carryOn = () => {
      // The hold counts from when the picture is there.
      if (Number(this.#player.canvas.dataset.shown || NaN) === this.#player.time) this.#hold = setTimeout(leadOut, HOLD_MS);
      else this.#hold = setTimeout(carryOn, 50);
    };
    const leadOut = () => {
      this.#hold = null;
      this.#player.play({ from_s: time_s, to_s: time_s + AFTER_S });
    };
    this.#hold = setTimeout(carryOn, 0);
  }

  #follow(time) {
    if (!this.#question) return;
    const { time_s } = this.#question;
    byId("audit-playhead").style.left = `${(100 * (time - time_s + BEFORE_S)) / (BEFORE_S + AFTER_S)}%`;
    if (this.#player.playing || this.#hold) return;
    // A stretch has ended. The player is still inside its own step, so the next starts after it.
    this.#hold = setTimeout(() => {
      if (this.#isLeadingIn) return this.#rest();
      [this.#isLeadingIn, this.#hold] = [true, null];
      this.#player.play({ from_s: time_s - BEFORE_S, to_s: time_s });
    });
  }
}
