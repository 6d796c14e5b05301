// The floor, as both the plan and the 3D view draw it. Points are [x, z] in metres.
import { line, text, trace } from "./canvas.js";

const LOOKS = {
  zone: { fill: "#0b5c9412", edge: "#7fa6c4" },
  excluded: { fill: "#56657330", edge: "#566573" },
  station: { fill: "#f5b82e38", edge: "#c79417" },
};

/** A camera's zones and stations as one list, each with its `kind`. */
export const shapesOf = (camera) => [
  ...camera.zones.map((zone) => ({ ...zone, kind: zone.exclude ? "excluded" : "zone" })),
  ...camera.stations.map((station) => ({ ...station, kind: "station" })),
];

export function boundsOf(points, margin) {
  const box = { minX: Infinity, maxX: -Infinity, minZ: Infinity, maxZ: -Infinity };
  for (const [x, z] of points) {
    box.minX = Math.min(box.minX, x - margin);
    box.maxX = Math.max(box.maxX, x + margin);
    box.minZ = Math.min(box.minZ, z - margin);
    box.maxZ = Math.max(box.maxZ, z + margin);
  }
  return box;
}

/** One line a metre. */
export function drawGrid(pen, place, { minX, maxX, minZ, maxZ }) {
  const step = Math.ceil(Math.max(maxX - minX, maxZ - minZ) / 60);
  for (let x = Math.ceil(minX); x <= maxX; x += step) {
    line(pen, [place([x, minZ]), place([x, maxZ])], "#d9e0e7");
  }
  for (let z = Math.ceil(minZ); z <= maxZ; z += step) {
    line(pen, [place([minX, z]), place([maxX, z])], "#d9e0e7");
  }
}

export function drawShape(pen, place, shape, { named = true } = {}) {
  const corners = shape.polygon.map(place);
  const { fill, edge } = LOOKS[shape.kind];
  trace(pen, corners);
  pen.closePath();
  Object.assign(pen, { fillStyle: fill, strokeStyle: edge, lineWidth: 1.25 });
  pen.setLineDash(shape.kind === "excluded" ? [5, 4] : []);
  pen.fill();
  pen.stroke();
  pen.setLineDash([]);
  if (!named) return;
  const { minX: left, maxX: right, minZ: top, maxZ: bottom } = boundsOf(corners, 0);
  // A station usually lies inside a zone, so their names take different places.
  const y = shape.kind === "station" ? (top + bottom) / 2 : Math.min(top + 10, (top + bottom) / 2);
  text(pen, shape.name, (left + right) / 2, y, { size: 10.5, weight: 600 });
}
