// Draws a frame's detections over its picture, and on a map of the table.

/**
 * The JSON form of the proto leaves out zeros and empty lists, so most fields are optional.
 * @typedef {{x?: number, y?: number, z?: number, w?: number}} Components
 * @typedef {{position?: Components, orientation?: Components}} Pose
 * @typedef {[number, number, number]} Vector
 * @typedef {{x?: number, y?: number, width: number, height: number}} Region
 * @typedef {{trackId: string, label?: string, hypotheses?: {label: string, score?: number}[],
 *   box: {pose: Pose, size: Components}, region: Region, mask: {runLengths: number[]}}} Detection
 * @typedef {{sequence: string, imageWidth: number, imageHeight: number, detections?: Detection[],
 *   supportPlane?: {normal: Components, outline: Components[]}}} Frame
 * @typedef {{frame: Frame, cameraFromOutput: Pose, picture: ImageBitmap,
 *   intrinsics: {fx: number, fy: number, cx: number, cy: number}}} Scene
 * @typedef {(x: number, y: number) => Detection | undefined} Picker
 *   Finds the object at a place on a canvas, given as shares of its sides.
 */

const COLORS = ["#3ddc97", "#4dabf7", "#ffd43b", "#f783ac", "#b197fc", "#ffa94d", "#66d9e8", "#c0eb75"];

/** @param {Detection} detection */
export const colorOf = (detection) => (detection.label ? COLORS[Number(detection.trackId) % COLORS.length] : "#f1f3f5");

/** @param {Detection} detection */
export const scoreOf = (detection) => (detection.label ? `${Math.round(100 * (detection.hypotheses?.[0].score ?? 0))}%` : "");

/** @type {(components?: Components) => Vector} */
export const vector = ({ x = 0, y = 0, z = 0 } = {}) => [x, y, z];

/** @type {(a: Vector, b: Vector) => number} */
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** @type {(a: Vector, b: Vector) => Vector} */
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

/** @type {(a: Vector, b: Vector, scale: number) => Vector} */
const plus = (a, b, scale) => [a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]];

/** @type {(pose: Pose, point: Vector) => Vector} */
function transform({ position, orientation }, point) {
  const axis = vector(orientation);
  const turn = cross(axis, point);
  return plus(plus(plus(point, turn, 2 * (orientation?.w ?? 0)), cross(axis, turn), 2), vector(position), 1);
}

/**
 * Bits 0, 1 and 2 of a corner's index say whether it is at the far end of x, y and z.
 * @type {(detection: Detection, scene: Scene) => Vector[]}
 */
function cornersInCamera({ box }, scene) {
  const [x, y, z] = vector(box.size);
  return Array.from({ length: 8 }, (_, i) =>
    transform(scene.cameraFromOutput, transform(box.pose, [((i & 1) - 0.5) * x, (((i >> 1) & 1) - 0.5) * y, ((i >> 2) - 0.5) * z])),
  );
}

/**
 * Gives a canvas one pixel for each of the screen's, and a coordinate system of this size.
 * @type {(canvas: HTMLCanvasElement, width: number, height: number) => CanvasRenderingContext2D}
 */
function prepare(canvas, width, height) {
  const scale = (canvas.clientWidth * devicePixelRatio) / width;
  canvas.width = Math.round(width * scale);
  canvas.height = Math.round(height * scale);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(scale, scale);
  context.lineJoin = "round";
  context.textBaseline = "middle";
  return context;
}

/** @type {(points: number[][]) => Path2D} */
const polygon = (points) => new Path2D(`M${points.join("L")}Z`);

/** @type {(detection: Detection) => Path2D} */
function maskPath({ region: { x = 0, y = 0, width }, mask }) {
  const path = new Path2D();
  let at = 0;
  mask.runLengths.forEach((run, index) => {
    const end = at + run;
    while (index % 2 === 1 && at < end) {
      const length = Math.min(end - at, width - (at % width));
      path.rect(x + (at % width), y + Math.floor(at / width), length, 1);
      at += length;
    }
    at = end;
  });
  return path;
}

/** @type {(canvas: HTMLCanvasElement, scene: Scene, show: {masks: boolean, boxes: boolean}) => Picker} */
export function drawPicture(canvas, scene, show) {
  const { imageWidth: width, imageHeight: height, detections = [] } = scene.frame;
  const { fx, fy, cx, cy } = scene.intrinsics;
  const context = prepare(canvas, width, height);
  const pixel = width / canvas.clientWidth;
  context.drawImage(scene.picture, 0, 0);

  for (const detection of detections) {
    context.fillStyle = context.strokeStyle = colorOf(detection);
    context.globalAlpha = 0.3;
    if (show.masks) context.fill(maskPath(detection));
    context.globalAlpha = 0.9;
    context.lineWidth = 1.2 * pixel;
    const corners = cornersInCamera(detection, scene).map(([x, y, z]) => [(x / z) * fx + cx, (y / z) * fy + cy]);
    const edges = corners.flatMap((corner, i) => [1, 2, 4].filter((bit) => !(i & bit)).map((bit) => `M${corner}L${corners[i | bit]}`));
    if (show.boxes) context.stroke(new Path2D(edges.join("")));
  }

  const size = (canvas.clientWidth < 500 ? 10 : 13) * pixel;
  context.globalAlpha = 1;
  context.font = `600 ${size}px system-ui, sans-serif`;
  for (const detection of detections) {
    const { x = 0, y = 0, width: span } = detection.region;
    const text = `${detection.label ?? "unknown"} ${scoreOf(detection)}`.trim();
    const length = Math.min(context.measureText(text).width + size, width / 2);
    const left = Math.max(0, Math.min(x + (span - length) / 2, width - length));
    const top = Math.max(0, y - 2 * size);
    context.fillStyle = colorOf(detection);
    context.beginPath();
    context.roundRect(left, top, length, 1.6 * size, 0.4 * size);
    context.fill();
    context.fillStyle = "#0f1217";
    context.fillText(text, left + size / 2, top + 0.85 * size, length - size);
  }

  // The smallest region wins, and each reaches a little further, for a finger.
  const bySize = [...detections].sort((a, b) => a.region.width * a.region.height - b.region.width * b.region.height);
  return (u, v) =>
    bySize.find(({ region: { x = 0, y = 0, width: across, height: down } }) =>
      Math.abs(u * width - x - across / 2) < across / 2 + 8 * pixel && Math.abs(v * height - y - down / 2) < down / 2 + 8 * pixel);
}

/** @type {(canvas: HTMLCanvasElement, scene?: Scene) => Picker} */
export function drawMap(canvas, scene) {
  const [width, height] = [canvas.clientWidth, (canvas.clientWidth * 2) / 3];
  const context = prepare(canvas, width, height);
  const plane = scene?.frame.supportPlane;
  if (!scene || !plane) return () => undefined;

  // Laid out as the camera sees the table: its right to the right, and further away higher up.
  const normal = transform({ orientation: scene.cameraFromOutput.orientation }, vector(plane.normal));
  const away = cross(normal, [1, 0, 0]);
  const right = cross(away, normal);
  /** @type {(point: Vector) => number[]} */
  const flatten = (point) => [dot(point, right), -dot(point, away)].map((metres) => metres / Math.hypot(...away));
  const outline = plane.outline.map((corner) => flatten(transform(scene.cameraFromOutput, vector(corner))));
  // Rounded to the grid, so that the map holds still while the outline trembles.
  const [[left, across], [top, down]] = [0, 1].map((axis) => {
    const tenths = outline.map((corner) => 10 * corner[axis]);
    const low = Math.round(Math.min(...tenths)) - 0.6;
    return [low / 10, (Math.round(Math.max(...tenths)) + 0.6 - low) / 10];
  });
  const scale = Math.min(width / across, height / down);
  /** @type {(point: number[]) => number[]} */
  const place = ([x, y]) => [width / 2 + (x - left - across / 2) * scale, height / 2 + (y - top - down / 2) * scale];

  const table = polygon(outline.map(place));
  context.fillStyle = "#232933";
  context.fill(table);
  context.save();
  context.clip(table);
  context.fillStyle = "#333b48";
  for (let step = 0; step < 10 * Math.max(across, down); step += 1) {
    const [x, y] = place([left + step / 10, top + step / 10]);
    context.fillRect(x, 0, 1, height);
    context.fillRect(0, y, width, 1);
  }
  context.restore();

  context.font = "600 11px system-ui, sans-serif";
  context.textAlign = "center";
  const centres = (scene.frame.detections ?? []).map((detection) => {
    const corners = cornersInCamera(detection, scene);
    const footprint = [0, 1, 3, 2].map((i) => place(flatten(corners[i])));
    const [x, y] = [0, 1].map((axis) => (footprint[0][axis] + footprint[2][axis]) / 2);
    context.fillStyle = colorOf(detection);
    context.fill(polygon(footprint));
    context.fillStyle = "#0f1217";
    context.fillText(detection.trackId, x, y + 1);
    return { detection, x, y };
  });
  return (u, v) => centres.find(({ x, y }) => Math.hypot(u * width - x, v * height - y) < 18)?.detection;
}
