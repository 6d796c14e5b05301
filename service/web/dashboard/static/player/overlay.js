// Draws boxes, skeletons and labels on the picture. Points are fractions of the picture.
import { disc, font, inkOn, line, text } from "../draw/canvas.js";
import { isPoint } from "../draw/scene.js";
import { site } from "../site.js";

const MARK = "#ffd23f";
const PLAIN = { color: "#ffffff" };
const SEEN_CONFIDENCE = 0.5;
const TAG_HEIGHT = 20;

/** The largest picture of that shape in the middle of a canvas. */
export function fitPicture(aspect, canvasWidth, canvasHeight) {
  const width = Math.min(canvasWidth, canvasHeight * aspect);
  const height = width / aspect;
  return { left: (canvasWidth - width) / 2, top: (canvasHeight - height) / 2, width, height };
}

/** The worker with the smallest box round a point, or null. */
export function workerAt(crew, x, y) {
  const area = ({ box: [left, top, right, bottom] }) => (right - left) * (bottom - top);
  const holds = ({ box }) => isPoint(box) && box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3];
  return crew.filter(holds).sort((a, b) => area(a) - area(b))[0]?.worker ?? null;
}

export function drawOverlay(pen, picture, crew, { marked, overlays, pins, labelOf }, time) {
  const place = ([x, y]) => [picture.left + x * picture.width, picture.top + y * picture.height];
  const markedWorkers = [marked ?? []].flat();
  const tags = [];
  pen.save();
  pen.beginPath();
  pen.rect(picture.left, picture.top, picture.width, picture.height);
  pen.clip();
  for (const sighting of crew.filter(({ box }) => isPoint(box))) {
    // Null is a worker who was dropped, and undefined one of whom the caller says nothing.
    const label = labelOf(sighting.worker, time);
    if (label === null) continue;
    const corners = [place(sighting.box.slice(0, 2)), place(sighting.box.slice(2))];
    const { color, words = `${sighting.worker}` } = label ?? PLAIN;
    const hasSkeleton = overlays && drawSkeleton(pen, place, sighting, color, corners);
    if (markedWorkers.includes(sighting.worker)) drawBox(pen, corners, MARK, 2.5);
    else if (overlays && !hasSkeleton) drawBox(pen, corners, color, 2);
    else if (!overlays && markedWorkers.length) drawBox(pen, corners, "#ffffff90", 1);
    if (overlays) tags.push({ words, color, corners });
  }
  drawTags(pen, picture, tags);
  for (const { x, y } of pins) {
    disc(pen, place([x, y]), 9, "#16212c");
    disc(pen, place([x, y]), 7, MARK);
  }
  pen.restore();
}

function drawBox(pen, [[left, top], [right, bottom]], color, width) {
  const outline = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]];
  line(pen, outline, "#00000060", width + 2);
  line(pen, outline, color, width);
}

/** Only bones that were seen, since estimated ones wander over the picture. */
function drawSkeleton(pen, place, { pixels, confidence }, color, [[, top], [, bottom]]) {
  const isSeen = (joint) => isPoint(pixels?.[joint]) && confidence[joint] >= SEEN_CONFIDENCE;
  const bones = site.bones.filter((bone) => bone.every(isSeen)).map((bone) => bone.map((j) => place(pixels[j])));
  const width = Math.min(Math.max((bottom - top) / 70, 1.5), 4);
  for (const bone of bones) line(pen, bone, "#ffffffb0", width + 2);
  for (const bone of bones) line(pen, bone, color, width);
  return bones.length > 2;
}

/** Above each box, or lower where that place is taken. */
function drawTags(pen, picture, tags) {
  const taken = [];
  pen.font = font(12, 600);
  for (const { words, color, corners: [[boxLeft, boxTop], [boxRight]] } of tags) {
    const width = pen.measureText(words).width + 12;
    const middle = (boxLeft + boxRight - width) / 2;
    const left = Math.max(picture.left, Math.min(middle, picture.left + picture.width - width));
    let top = Math.max(picture.top, boxTop - TAG_HEIGHT - 3);
    for (const other of taken.toSorted((a, b) => a.top - b.top)) {
      const beside = left > other.left + other.width || other.left > left + width;
      if (!beside && Math.abs(top - other.top) < TAG_HEIGHT) top = other.top + TAG_HEIGHT + 1;
    }
    taken.push({ left, top, width });
    pen.beginPath();
    pen.roundRect(left, top, width, TAG_HEIGHT, 5);
    pen.fillStyle = color;
    pen.fill();
    text(pen, words, left + width / 2, top + TAG_HEIGHT / 2 + 0.5, { color: inkOn(color), size: 12, weight: 600 });
  }
}
