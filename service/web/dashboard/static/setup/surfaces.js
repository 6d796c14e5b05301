// What shapes are drawn on. Each surface paints itself and returns `{pen, place, pointAt}`: the
// pen, and the ways from a shape's corner to the canvas and back.
import { begin, line, text, trace } from "../draw/canvas.js";
import { boundsOf } from "../draw/floor.js";
import { beginPlan, drawWalkers } from "../draw/plan.js";
import { fitPicture } from "../player/overlay.js";

const SNAPS_A_METRE = 20;
/** About the floor that a depth camera covers. */
const CAMERA_REACH = [[-4, 0], [4, 7]];
/** A margin round the picture, so that a corner can be put right on its edge. */
const MARGIN = 14;
const PICTURE_LOOKS = { zone: ["#2f9be545", "#8fd0ff"], excluded: ["#16212cb0", "#ffffff"] };

/** The floor from above, in metres, with the workers that `crew()` gives. */
export function floorSurface(savedShapes, crew) {
  // Fixed now, so that the plan does not slide under a corner that is being dragged.
  const frame = structuredClone([...CAMERA_REACH, ...savedShapes.flatMap((shape) => shape.polygon)]);
  return (canvas, shapes) => {
    const plan = beginPlan(canvas, frame, shapes);
    drawWalkers(plan, crew());
    const pointAt = (pixel) => plan.floorAt(pixel).map((metres) => Math.round(metres * SNAPS_A_METRE) / SNAPS_A_METRE + 0);
    return { ...plan, pointAt };
  };
}

/** The picture that `image()` gives, in fractions of its sides. Without one nothing can be drawn. */
export function pictureSurface(image, whyNone) {
  return (canvas, shapes) => {
    const { pen, width, height } = begin(canvas);
    const shown = image();
    if (!shown) return text(pen, whyNone(), width / 2, height / 2, { size: 14 });
    const fit = fitPicture(shown.width / shown.height, width - 2 * MARGIN, height - 2 * MARGIN);
    const [left, top] = [fit.left + MARGIN, fit.top + MARGIN];
    const place = ([x, y]) => [left + x * fit.width, top + y * fit.height];
    const share = (value) => Math.round(Math.min(Math.max(value, 0), 1) * 1000) / 1000;
    const pointAt = ([x, y]) => [share((x - left) / fit.width), share((y - top) / fit.height)];
    pen.drawImage(shown, left, top, fit.width, fit.height);
    for (const shape of shapes) drawOnPicture(pen, shape.polygon.map(place), shape);
    return { pen, place, pointAt };
  };
}

function drawOnPicture(pen, corners, { kind, name }) {
  const [fill, edge] = PICTURE_LOOKS[kind];
  trace(pen, corners);
  pen.fillStyle = fill;
  pen.fill();
  line(pen, [...corners, corners[0]], edge, 2);
  const { minX, maxX, minZ, maxZ } = boundsOf(corners, 0);
  Object.assign(pen, { shadowColor: "#000000", shadowBlur: 4 });
  text(pen, name, (minX + maxX) / 2, (minZ + maxZ) / 2, { color: "#ffffff", size: 14, weight: 700 });
  pen.shadowBlur = 0;
}
