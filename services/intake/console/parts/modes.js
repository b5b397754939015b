// Pause, drain or resume a stage or a partition.

import { operator } from "../api.js";
import { h, put } from "../dom.js";
import { problem } from "./basics.js";
import { openDialog } from "./dialog.js";

const CHOICES = [
  ["running", "Resume", "Work goes on."],
  ["paused", "Pause", "Tasks in hand finish, and no more start. Uploads are still accepted."],
  ["draining", "Drain", "The ledger releases no more pages, so the work under way runs out. Draining a stage holds every merchant's new work."],
];

export function changeMode(target, name, current) {
  const { dialog, body, closer } = openDialog(`${name} is ${current}`);
  const notice = h("div");
  const set = (mode) =>
    operator.json(`operator/modes/${target}`, { method: "PUT", json: { mode } })
      .then(() => dialog.close(), (error) => put(notice, problem(error)));
  const offered = CHOICES.filter(([mode]) => mode !== current && !(target === "intake" && mode === "draining"));
  const cancel = closer("Cancel");
  put(body,
    offered.map(([mode, verb, effect]) =>
      h("div.choice", null, h("button", { onclick: () => set(mode) }, verb), h("p.muted", null, effect))),
    notice, h("div.row.end", null, cancel));
  cancel.focus();
}
