import { h } from "../dom.js";
import { refreshAll } from "../live.js";

/** A modal dialog. Returns the element to fill, and a button that closes it. */
export function openDialog(title) {
  const body = h("div.stack");
  const dialog = h("dialog", { "aria-label": title }, h("h2", null, title), body);
  dialog.onclose = () => {
    dialog.remove();
    refreshAll();
  };
  document.body.append(dialog);
  dialog.showModal();
  return { dialog, body, closer: (text) => h("button", { onclick: () => dialog.close() }, text) };
}
