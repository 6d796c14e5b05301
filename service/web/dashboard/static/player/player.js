// Plays a source's footage with its workers drawn over it, or a track's skeleton alone.
// Times are the source's own seconds, like a segment's `start_s`.
import { get } from "../api.js";
import { el } from "../dom.js";
import { begin, pointerOn, text } from "../draw/canvas.js";
import { Frames } from "./frames.js";
import { drawOverlay, fitPicture, workerAt } from "./overlay.js";
import { Sightings } from "./sightings.js";
import { SkeletonView } from "./skeleton-view.js";

/** A tab in the background must not leap ahead when it comes back. */
const LONGEST_TICK_MS = 200;
const STALE_S = 3;

export class Player {
  time = 0;
  speed = 1;
  playing = false;
  /** What the service knows of the source: its span, its clock and what is kept of it. */
  clip = null;

  #look = { marked: null, overlays: true, pins: [], labelOf: () => undefined };
  #on;
  #frames;
  #sightings;
  #skeleton;
  #stretch = {};
  #animation;
  #opening;

  /** `on.onTime(t)` follows each change of time or of playing, and `on.onPick` a click. */
  constructor(host, on = {}) {
    this.#on = on;
    this.canvas = el("canvas", { className: "player", role: "img", ariaLabel: "The footage" });
    host.append(this.canvas);
    this.#skeleton = new SkeletonView(this.canvas, this.draw);
    this.canvas.onclick = (event) => this.#pick(pointerOn(this.canvas, event));
    new ResizeObserver(this.draw).observe(this.canvas);
  }

  get hasFootage() {
    return Boolean(this.clip?.has_footage);
  }

  /** Opens `{source}`, or Teach's `{track}`. A `clip` that the caller has already saves a request. */
  async open({ source, track, clip }) {
    const opening = (this.#opening = Symbol());
    clip ??= await get("review/clip", { source });
    if (opening !== this.#opening) return;
    this.close();
    this.clip = clip;
    this.#frames = clip.has_footage ? new Frames(source, this.draw) : null;
    const [path, query] = track ? ["teach/frames", { name: track }] : ["review/sightings", { source }];
    this.#sightings = clip.has_skeletons ? new Sightings(path, query, this.draw) : null;
    this.canvas.style.aspectRatio = clip.aspect ?? (clip.has_skeletons ? 2 : 8);
    this.time = clip.start_s;
  }

  close() {
    this.pause();
    this.clip = this.#frames = this.#sightings = this.#opening = null;
  }

  /** Changes any of `marked` (a worker, or several), `overlays`, `pins` and `labelOf(worker, t)`. */
  show(look) {
    Object.assign(this.#look, look);
    this.draw();
  }

  seek(time) {
    if (!this.clip) return;
    this.time = Math.min(Math.max(time, this.clip.start_s), this.clip.end_s);
    this.draw();
    this.#on.onTime?.(this.time);
  }

  /** With no stretch it plays on from where it is. */
  play({ from_s, to_s, loop = false } = {}) {
    if (!this.clip) return;
    cancelAnimationFrame(this.#animation);
    const { start_s, end_s } = this.clip;
    this.#stretch = { from_s: from_s ?? start_s, to_s: Math.min(to_s ?? end_s, end_s), loop };
    this.playing = true;
    this.seek(from_s ?? (this.time < this.#stretch.to_s ? this.time : start_s));
    let lastMs = performance.now();
    const tick = () => {
      const nowMs = performance.now();
      this.#advance((Math.min(nowMs - lastMs, LONGEST_TICK_MS) / 1000) * this.speed);
      lastMs = nowMs;
      if (this.playing) this.#animation = requestAnimationFrame(tick);
    };
    this.#animation = requestAnimationFrame(tick);
  }

  pause() {
    cancelAnimationFrame(this.#animation);
    if (!this.playing) return;
    this.playing = false;
    this.#on.onTime?.(this.time);
  }

  draw = () => {
    if (!this.clip || !this.canvas.clientWidth) return;
    const frame = this.#frames?.at(this.time);
    const crew = this.#crewAt(frame);
    // Says for which time the picture is, to whoever waits for it.
    this.canvas.dataset.shown = frame === undefined && this.#frames ? "" : (frame?.askedFor ?? this.time);
    if (!this.clip.aspect && this.#sightings) {
      this.#skeleton.draw(crew, (worker) => this.#look.labelOf(worker, this.time), this.playing);
      return;
    }
    const { pen, width, height } = begin(this.canvas);
    const picture = fitPicture(this.clip.aspect ?? width / height, width, height);
    pen.fillStyle = "#243342";
    pen.fillRect(picture.left, picture.top, picture.width, picture.height);
    if (frame?.image) pen.drawImage(frame.image, picture.left, picture.top, picture.width, picture.height);
    // After a jump, the picture before must not pass for this moment's.
    if (frame?.image && !this.playing && frame.askedFor !== this.time && Math.abs(frame.time - this.time) > STALE_S) {
      pen.fillStyle = "#24334280";
      pen.fillRect(picture.left, picture.top, picture.width, picture.height);
    }
    drawOverlay(pen, picture, crew ?? [], this.#look, frame?.time ?? this.time);
    const message = this.#message(frame);
    if (message) text(pen, message, width / 2, Math.min(24, height / 2), { color: "#ffffff", size: 13 });
  };

  /** Skeletons follow the frame that is shown, which lags the clock on a slow link. */
  #crewAt(frame) {
    return this.#sightings?.at(frame?.time ?? this.time);
  }

  #message(frame) {
    if (!this.#sightings) return "Neither footage nor skeletons are kept.";
    if (!this.#frames) return "The footage has been deleted.";
    return frame && !frame.image ? frame.reason : "";
  }

  #advance(seconds) {
    const { from_s, to_s, loop } = this.#stretch;
    const time = this.time + seconds;
    if (time < to_s) return this.seek(time);
    this.playing = loop;
    this.seek(loop ? from_s : to_s);
  }

  #pick([left, top]) {
    if (!this.clip?.aspect) return;
    const picture = fitPicture(this.clip.aspect, this.canvas.clientWidth, this.canvas.clientHeight);
    const [x, y] = [(left - picture.left) / picture.width, (top - picture.top) / picture.height];
    if (Math.min(x, y) < 0 || Math.max(x, y) > 1) return;
    this.#on.onPick?.({ x, y, worker: workerAt(this.#crewAt(this.#frames?.latest) ?? [], x, y) });
  }
}
