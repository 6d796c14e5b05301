// The floor from above, with the camera at the bottom looking up the page.
import { categoryColor } from "../site.js";
import { INK, SOFT, begin, disc, inkOn, line, text, trace } from "./canvas.js";
import { boundsOf, drawGrid, drawShape } from "./floor.js";

/** Draws the empty plan so that `points` fit, and returns the way to and from its pixels. */
export function beginPlan(canvas, points, shapes) {
  const { pen, width, height } = begin(canvas);
  const box = boundsOf([[-1.5, 3], [1.5, 5], ...points], 0.6);
  const scale = Math.min(width / (box.maxX - box.minX), height / (box.maxZ - box.minZ));
  const [midX, midZ] = [(box.minX + box.maxX) / 2, (box.minZ + box.maxZ) / 2];
  const place = ([x, z]) => [width / 2 - (x - midX) * scale, height / 2 - (z - midZ) * scale];
  const floorAt = ([x, y]) => [midX - (x - width / 2) / scale, midZ - (y - height / 2) / scale];

  drawGrid(pen, place, boundsOf([floorAt([0, 0]), floorAt([width, height])], 0));
  for (const shape of shapes) drawShape(pen, place, shape);
  const [x, trueY] = place([0, 0]);
  const y = Math.min(trueY, height - 10);
  const beyond = Math.round((trueY - y) / scale);
  trace(pen, [[x, y + 4], [x - 8, y - 8], [x + 8, y - 8]]);
  pen.fillStyle = INK;
  pen.fill();
  const [offset, align] = x > width * 0.6 ? [-13, "right"] : [13, "left"];
  text(pen, beyond ? `Camera, ${beyond} m back` : "Camera", x + offset, y - 1, { align });
  line(pen, [[10, height - 10], [10 + scale, height - 10]], SOFT, 2);
  text(pen, "1 m", 10 + scale / 2, height - 20);
  return { pen, place, floorAt };
}

export function drawWalkers({ pen, place }, crew) {
  const placed = crew.inView().filter(({ current }) => current.position);
  for (const { trail } of placed) {
    for (let step = 1; step < trail.length; step++) {
      pen.globalAlpha = (0.7 * step) / trail.length;
      const ends = [trail[step - 1], trail[step]].map(({ position }) => place(position));
      line(pen, ends, categoryColor(trail[step].category), 2.5);
    }
  }
  pen.globalAlpha = 1;
  for (const { current } of placed) {
    const [spot, color] = [place(current.position), categoryColor(current.category)];
    disc(pen, spot, 12, "#ffffff");
    disc(pen, spot, 10.5, color);
    text(pen, current.worker, ...spot, { color: inkOn(color), weight: 700 });
  }
}
