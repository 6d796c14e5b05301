// Skeletons on the floor, seen in perspective from about where the camera is. Dragging turns it.
import { site } from "../site.js";
import { begin, disc, font, inkOn, line, text, trace } from "./canvas.js";
import { drawGrid, drawShape } from "./floor.js";

const PITCH = 0.3;
const REACH_M = 2.3;
const TAG_HEIGHT = 22;
const [HEAD, SHOULDERS, HIPS] = [0, [1, 2], [7, 8]];
const SEEN_CONFIDENCE = 0.5;

export const isPoint = (joint) => joint?.every(Number.isFinite);

export class Scene {
  constructor(canvas, redraw) {
    this.canvas = canvas;
    this.yaw = 0;
    canvas.addEventListener("pointermove", (event) => {
      if (!event.buttons) return;
      this.yaw += event.movementX / 150;
      redraw();
    });
  }

  /** `box` is the patch of floor to keep in view; `floorY` is its height in the joints' frame. */
  draw(box, figures, { shapes = [], floorY = 0, message } = {}) {
    const { pen, width, height } = begin(this.canvas);
    const project = this.#fit(box, floorY, width, height);
    const place = ([x, z]) => project([x, floorY, z]);
    const grid = {
      minX: Math.floor(box.minX) - 1,
      maxX: Math.ceil(box.maxX) + 1,
      minZ: Math.floor(box.minZ),
      maxZ: Math.ceil(box.maxZ),
    };
    drawGrid(pen, place, grid);
    for (const shape of shapes) drawShape(pen, place, shape, { named: false });

    const drawn = figures
      .map((figure) => ({ ...figure, points: figure.joints.map((j) => isPoint(j) && project(j)) }))
      .map((figure) => ({ ...figure, scale: figure.points.find(Boolean)?.[2] }))
      .filter((figure) => figure.scale)
      .sort((a, b) => a.scale - b.scale);
    for (const figure of drawn) drawShadow(pen, place, figure);
    for (const figure of drawn) drawFigure(pen, figure);
    const taken = drawn.flatMap(({ points: { [HEAD]: head } }) =>
      head ? [{ head, left: head[0] - 8, top: head[1] - TAG_HEIGHT / 2, width: 16 }] : [],
    );
    for (const figure of drawn) if (figure.label) drawTag(pen, figure, width, taken);
    if (message) text(pen, message, width / 2, height / 4, { size: 14 });
  }

  /** Returns a map from a point to `[x, y, pixels a metre]`. */
  #fit(box, floorY, width, height) {
    const [midX, midZ] = [(box.minX + box.maxX) / 2, (box.minZ + box.maxZ) / 2];
    const distance = 5 + 1.5 * Math.hypot(box.maxX - midX, box.maxZ - midZ);
    const [sin, cos] = [Math.sin(this.yaw), Math.cos(this.yaw)];
    const view = ([x, y, z]) => {
      const right = -(x - midX) * cos - (z - midZ) * sin;
      const away = (z - midZ) * cos - (x - midX) * sin;
      const up = y - floorY - 1;
      const depth = Math.max(distance + away * Math.cos(PITCH) - up * Math.sin(PITCH), 0.5);
      return [right / depth, (up * Math.cos(PITCH) + away * Math.sin(PITCH)) / depth, 1 / depth];
    };
    const corners = [box.minX, box.maxX].flatMap((x) =>
      [box.minZ, box.maxZ].flatMap((z) => [0, REACH_M].map((y) => view([x, floorY + y, z]))),
    );
    const wide = 2 * Math.max(...corners.map(([x]) => Math.abs(x)));
    const [low, high] = [Math.min, Math.max].map((pick) => pick(...corners.map(([, y]) => y)));
    const zoom = Math.min(width / wide, (height - TAG_HEIGHT) / (high - low));
    return (point) => {
      const [x, y, scale] = view(point);
      const middle = (height + TAG_HEIGHT) / 2;
      return [width / 2 + x * zoom, middle - (y - (low + high) / 2) * zoom, scale * zoom];
    };
  }
}

function drawShadow(pen, place, { joints, scale }) {
  const hip = HIPS.map((index) => joints[index]).find(isPoint);
  if (!hip) return;
  pen.beginPath();
  pen.ellipse(...place([hip[0], hip[2]]).slice(0, 2), 0.36 * scale, 0.1 * scale, 0, 0, 2 * Math.PI);
  pen.fillStyle = "#16212c1c";
  pen.fill();
}

function drawFigure(pen, { points, confidence, color, scale }) {
  const trunk = [...SHOULDERS, ...HIPS.toReversed()].map((index) => points[index]);
  if (trunk.every(Boolean)) {
    trace(pen, trunk);
    pen.fillStyle = `${color}66`;
    pen.fill();
  }
  // A bone that was estimated rather than seen is drawn faintly.
  const shade = (...joints) =>
    joints.every((joint) => confidence[joint] >= SEEN_CONFIDENCE) ? color : `${color}70`;
  for (const [from, to] of site.bones) {
    if (!points[from] || !points[to]) continue;
    line(pen, [points[from], points[to]], shade(from, to), Math.max(2.5, 0.06 * scale));
  }
  for (const point of points.slice(1)) if (point) disc(pen, point, 0.017 * scale, "#ffffff");
  if (points[HEAD]) disc(pen, points[HEAD], 0.105 * scale, color);
}

/** A label above the head, lifted clear of the other heads and labels in `taken`. */
function drawTag(pen, { points, label, color, scale }, canvasWidth, taken) {
  pen.font = font(12, 600);
  const width = pen.measureText(label).width + 16;
  const seen = points.filter(Boolean);
  const left = Math.max(2, Math.min(seen[0][0] - width / 2, canvasWidth - width - 2));
  let top = Math.min(...seen.map(([, y]) => y)) - 0.16 * scale - TAG_HEIGHT;
  for (const other of taken.toSorted((a, b) => b.top - a.top)) {
    if (other.head === points[HEAD]) continue;
    const beside = left > other.left + other.width || other.left > left + width;
    if (!beside && Math.abs(top - other.top) < TAG_HEIGHT + 2) top = other.top - TAG_HEIGHT - 2;
  }
  top = Math.max(top, 2);
  taken.push({ left, top, width });
  pen.beginPath();
  pen.roundRect(left, top, width, TAG_HEIGHT, 6);
  pen.fillStyle = color;
  pen.fill();
  const style = { color: inkOn(color), size: 12, weight: 600 };
  text(pen, label, left + width / 2, top + TAG_HEIGHT / 2 + 0.5, style);
}
