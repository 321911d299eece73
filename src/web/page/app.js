// Fetches frames while the page is visible, and teaches and forgets objects.
// Labels only ever enter the page as text.

import { colorOf, drawMap, drawPicture, scoreOf, vector } from "./draw.js";

/**
 * @typedef {import("./draw.js").Detection} Detection
 * @typedef {import("./draw.js").Scene} Scene
 * @typedef {{source: string, state: string, reason?: string, framesPerSecond?: number, modelId: string,
 *   timings?: Record<string, number>}} Status
 * @typedef {{label: string, pretrained?: boolean, taughtViews?: number, thumbnail?: string}} Known
 */

const FRAME_INTERVAL_MS = 66;
const RETRY_MS = 500;
const TURNING_SECONDS = 10;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ (byId(id));
/** @param {string} id */
const canvas = (id) => /** @type {HTMLCanvasElement} */ (byId(id));
/** @param {string} id */
const dialog = (id) => /** @type {HTMLDialogElement} */ (byId(id));
/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/** @type {(tag: string, properties: object, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @type {Scene | undefined} */
let scene;
/** The model whose labels are listed, and the track that is being named. */
let listedModel = "";
let chosen = { trackId: "", sequence: "" };

/** @type {(path: string, body?: object) => Promise<Response>} */
async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(`api/${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  if (response.status === 401 && !dialog("login").open) dialog("login").showModal();
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {Detection | undefined} detection */
function offerToName(detection) {
  if (!detection || !scene) return;
  const { x = 0, y = 0, width, height } = detection.region;
  const preview = canvas("preview");
  const zoom = 1.2 * Math.max(width / preview.width, height / preview.height);
  const [across, down] = [zoom * preview.width, zoom * preview.height];
  preview.getContext("2d")?.reset();
  preview.getContext("2d")?.drawImage(scene.picture, x + (width - across) / 2, y + (height - down) / 2, across, down, 0, 0, preview.width, preview.height);
  chosen = { trackId: detection.trackId, sequence: scene.frame.sequence };
  input("label").value = detection.label ?? "";
  dialog("teach").showModal();
  input("label").select();
}

/**
 * Rows are kept from frame to frame, so that one can be clicked and can hold the focus.
 * @param {Detection[]} detections
 */
function listDetections(detections) {
  const list = byId("detections");
  const rows = new Map([...list.querySelectorAll("li")].map((row) => [row.dataset.track, row]));
  for (const detection of [...detections].sort((a, b) => Number(a.trackId) - Number(b.trackId))) {
    const parts = () => [element("b", {}, detection.trackId), element("span", {}), element("small", {}), element("small", {})];
    const row = rows.get(detection.trackId) ?? list.appendChild(element("li", {}, element("button", {}, ...parts())));
    const [badge, name, size, score] = /** @type {NodeListOf<HTMLElement>} */ (row.querySelectorAll("button > *"));
    rows.delete(detection.trackId);
    row.dataset.track = detection.trackId;
    row.onclick = () => offerToName(detection);
    badge.style.background = colorOf(detection);
    name.className = detection.label ? "name" : "name unknown";
    name.textContent = detection.label ?? "unknown";
    size.textContent = `${vector(detection.box.size).map((metres) => Math.round(100 * metres)).join(" × ")} cm`;
    score.textContent = scoreOf(detection);
  }
  rows.forEach((row) => row.remove());
}

async function listKnown() {
  /** @type {{objects?: Known[]}} */
  const { objects = [] } = await (await call("objects")).json();
  objects.sort((a, b) => Number(!a.taughtViews) - Number(!b.taughtViews));
  const cards = objects.map(({ label, taughtViews, thumbnail }) => {
    const offerToForget = () => {
      byId("forget-label").textContent = label;
      dialog("forget").showModal();
    };
    return element(
      "li",
      {},
      element("img", { alt: "", src: thumbnail ? `data:image/jpeg;base64,${thumbnail}` : "icon.svg" }),
      element("span", { className: "name", title: label }, label),
      element("small", {}, taughtViews ? `${taughtViews} taught view${taughtViews > 1 ? "s" : ""}` : "pre-trained"),
      element("button", { ariaLabel: `Forget ${label}`, title: "Forget", onclick: offerToForget }, "✕"),
    );
  });
  byId("known").replaceChildren(...cards);
  byId("labels").replaceChildren(...objects.map(({ label }) => element("option", { value: label })));
  byId("known-count").textContent = objects.length ? `${objects.length} in all` : "None yet";
}

/** @type {(id: string, pick: import("./draw.js").Picker) => void} */
function onPick(id, pick) {
  byId(id).onclick = (click) => offerToName(pick(click.offsetX / byId(id).clientWidth, click.offsetY / byId(id).clientHeight));
}

/** @type {(state: string, reason: string, status?: Status) => void} */
function show(state, reason, status) {
  byId("state").textContent = state;
  byId("state").classList.toggle("live", Boolean(scene));
  byId("picture").classList.toggle("stale", !scene);
  byId("reason").textContent = reason;
  byId("reason").hidden = !reason;
  const timings = scene && status?.timings;
  byId("rate").textContent = timings ? `${(status.framesPerSecond ?? 0).toFixed(0)} frames/s · ${timings.totalMs.toFixed(1)} ms` : "";
  const stages = timings ? ["segment", "track", "describe", "classify"].map((stage) => `${stage} ${(timings[`${stage}Ms`] ?? 0).toFixed(1)} ms`) : [];
  byId("stages").replaceChildren(...stages.map((text) => element("li", {}, text)));

  const layers = { masks: input("show-masks").checked, boxes: input("show-boxes").checked };
  onPick("picture", scene ? drawPicture(canvas("picture"), scene, layers) : () => undefined);
  onPick("map", drawMap(canvas("map"), scene));
  listDetections(scene?.frame.detections ?? []);
}

async function showNextFrame() {
  const response = await call(`frame?after=${scene?.frame.sequence ?? 0}&depth=${input("show-depth").checked}`);
  const bytes = new Uint8Array(await response.arrayBuffer());
  const split = bytes.indexOf(10);
  const { status, hasColor, ...next } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, split)));
  const picture = next.frame && (await createImageBitmap(new Blob([bytes.subarray(split + 1)])));
  if (picture || status.state !== "SOURCE_STATE_STREAMING") {
    scene?.picture.close();
    scene = picture && { ...next, picture };
  }
  input("show-color").disabled = !hasColor;
  input("show-depth").checked ||= !hasColor;
  show(status.source, status.reason ?? "", status);
  if (status.modelId !== listedModel) {
    await listKnown();
    listedModel = status.modelId;
  }
}

/** @type {(id: string, action: (note: Element) => Promise<unknown>) => void} */
function onSubmit(id, action) {
  const [note, submit] = [".note", "footer button:last-child"].map((selector) => /** @type {Element} */ (dialog(id).querySelector(selector)));
  dialog(id).querySelector(".cancel")?.addEventListener("click", () => dialog(id).close());
  dialog(id).addEventListener("close", () => note.replaceChildren());
  dialog(id).addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.toggleAttribute("disabled", true);
    await action(note).then(() => dialog(id).close(), (error) => note.replaceChildren(error.message));
    submit.toggleAttribute("disabled", false);
  });
}

onSubmit("teach", (note) => {
  const seconds = input("turning").checked ? TURNING_SECONDS : 0;
  note.textContent = seconds ? "Turn the object, and let go of it between turns." : "";
  return call("teach", { label: input("label").value, seconds, ...chosen });
});
onSubmit("forget", () => call("forget", { label: byId("forget-label").textContent }));
onSubmit("login", () => {
  sessionStorage.setItem("token", input("token").value.trim());
  return call("objects");
});

for (;;) {
  // A hidden page gets no animation frames, and so asks for nothing.
  await new Promise(requestAnimationFrame);
  const interval = pause(FRAME_INTERVAL_MS);
  try {
    await showNextFrame();
  } catch (error) {
    scene = undefined;
    show("not connected", error instanceof TypeError ? "the daemon cannot be reached" : /** @type {Error} */ (error).message);
  }
  await (scene ? interval : pause(RETRY_MS));
}
