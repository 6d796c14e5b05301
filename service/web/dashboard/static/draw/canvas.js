export const INK = "#16212c";
export const SOFT = "#566573";
export const LINE = "#dde3e9";

const FAMILY = getComputedStyle(document.body).fontFamily;
export const font = (size, weight = 500) => `${weight} ${size}px ${FAMILY}`;

/** Clears a canvas and returns its pen, in CSS pixels and sharp on dense screens. */
export function begin(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [wide, high] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== wide || canvas.height !== high) {
    Object.assign(canvas, { width: wide, height: high });
  }
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  Object.assign(pen, { lineCap: "round", lineJoin: "round", textBaseline: "middle" });
  return { pen, width, height };
}

export function trace(pen, points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
}

export function line(pen, points, color, width = 1) {
  trace(pen, points);
  Object.assign(pen, { strokeStyle: color, lineWidth: width });
  pen.stroke();
}

export function disc(pen, [x, y], radius, color) {
  pen.beginPath();
  pen.arc(x, y, Math.max(radius, 0), 0, 2 * Math.PI);
  pen.fillStyle = color;
  pen.fill();
}

export function text(pen, words, x, y, { color = SOFT, align = "center", size = 11, weight } = {}) {
  Object.assign(pen, { fillStyle: color, textAlign: align, font: font(size, weight) });
  pen.fillText(words, x, y);
}

/** Black or white, whichever reads better on a `#rrggbb` colour. */
export function inkOn(color) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? INK : "#ffffff";
}

const stripes = Object.assign(document.createElement("canvas"), { width: 7, height: 7 });
line(stripes.getContext("2d"), [[0, 7], [7, 0]], "#ffffff", 2);
const HATCH = stripes.getContext("2d").createPattern(stripes, "repeat");

/** A stretch of a timeline. Hatching means that it is not settled. */
export function block(pen, left, right, top, height, { color, label, hatched = false }) {
  const width = right - left;
  const painted = width > 4 ? width - 1 : width;
  pen.fillStyle = hatched ? `${color}99` : color;
  pen.fillRect(left, top, painted, height);
  if (hatched) {
    pen.fillStyle = HATCH;
    pen.fillRect(left, top, painted, height);
  }
  if (!label || width < 30) return;
  pen.font = font(11, 600);
  if (pen.measureText(label).width > width - 8) return;
  const ink = hatched ? INK : inkOn(color);
  if (hatched) {
    const wide = pen.measureText(label).width + 6;
    pen.fillStyle = "#ffffffd0";
    pen.fillRect(left + (width - wide) / 2, top + height / 2 - 7, wide, 15);
  }
  text(pen, label, left + width / 2, top + height / 2 + 0.5, { color: ink, weight: 600 });
}

const TICK_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

/** Round times between two, far enough apart to label. */
export function ticks(from, to, pixels) {
  const step = TICK_STEPS_S.find((each) => (each / (to - from)) * pixels >= 80) ?? 7200;
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, n) => (first + n) * step);
}

export function pointerOn(canvas, event) {
  const { left, top } = canvas.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}
