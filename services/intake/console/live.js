// Regions that load, refresh and fail by themselves.

import { h, patch } from "./dom.js";
import { stamp } from "./format.js";
import { problem } from "./parts/basics.js";

const toggle = document.querySelector("#live");
const regions = new Set();
// A pointer that is merely left lying on a list must not freeze it.
const POINTING_MS = 4000;
let [paused, pointedAt] = [false, 0];

addEventListener("pointermove", () => (pointedAt = performance.now()));

toggle.onclick = () => {
  paused = !paused;
  tick();
};
document.addEventListener("visibilitychange", tick);
setInterval(tick, 250);

/** Rows must not move under the pointer or the keyboard's focus, nor text under a selection. */
const isInUse = (element) =>
  (performance.now() < pointedAt + POINTING_MS && element.querySelector("[data-steady]:hover")) ||
  element.querySelector("[data-steady] :focus-visible") ||
  (!getSelection().isCollapsed && getSelection().containsNode(element, true));

function tick() {
  for (const one of regions) if (!one.element.isConnected) regions.delete(one);
  const moving = [...regions].filter((one) => one.seconds);
  const failing = moving.some((one) => one.failed);
  const held = moving.some((one) => isInUse(one.element));
  const state = paused ? "Paused" : failing ? "Retrying" : held ? "Held" : "Live";
  toggle.hidden = !moving.length;
  toggle.dataset.state = state;
  patch(toggle, state);
  if (paused || document.hidden) return;
  for (const one of moving) {
    if (performance.now() >= one.due && !isInUse(one.element)) one.refresh();
  }
}

/** Show at once what an action changed. */
export const refreshAll = () => regions.forEach((one) => one.refresh());

/** An element with draw(await load()), again `seconds` after each answer. With 0, only once. */
export function live(load, draw, seconds = 3) {
  const notice = h("div");
  const content = h("div.stack", null, h("p.loading", { role: "status" }, "Loading…"));
  const element = h("div.region", { "aria-busy": "true" }, notice, content);
  const region = { element, seconds, refresh };
  let [loadedAt, newest] = [null, 0];

  async function refresh() {
    const turn = ++newest;
    region.due = Infinity;
    try {
      const data = await load();
      if (turn !== newest) return;
      patch(content, draw(data));
      patch(notice);
      [loadedAt, region.failed] = [Date.now(), false];
    } catch (error) {
      if (turn !== newest) return;
      region.failed = true;
      if (!loadedAt) patch(content);
      const age = loadedAt && ` What you see is from ${stamp(loadedAt)} UTC.`;
      patch(notice, problem(error, age, " ", h("button.small", { onclick: refresh }, "Try again")));
    }
    element.classList.toggle("stale", region.failed);
    element.removeAttribute("aria-busy");
    region.due = performance.now() + 1000 * seconds;
  }

  regions.add(region);
  refresh();
  return element;
}
