// Labelled fields, and the filter bar that writes them into the address.

import { address } from "../address.js";
import { h } from "../dom.js";
import { link } from "./basics.js";

export const STAGES = ["preprocessing", "ocr", "validation", "publisher", "cleanup"];
export const LANES = ["interactive", "batch"];

const labelled = (label, control) =>
  h("div.field", null, h("label", { for: control.id }, label), control);

export const input = (label, name, query, more) =>
  labelled(label, h("input", {
    id: `field-${name}`, name, value: query[name], autocomplete: "off", spellcheck: "false",
    autocapitalize: "none", ...more,
  }));

export const timeInput = (label, name, query) =>
  input(`${label} (UTC)`, name, query, { type: "datetime-local" });

export const select = (label, name, query, choices) =>
  labelled(label, h("select", { id: `field-${name}`, name }, choices.map((value) =>
    h("option", { value, selected: value === query[name] }, value || "any"))));

export const valuesOf = (form) =>
  Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));

export function filters(path, query, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address(path, valuesOf(event.target));
  };
  return h("form.fields", { role: "search", onsubmit }, fields,
    h("div.row", null, h("button", { id: "apply" }, "Apply"), Object.keys(query).length > 0 && link("Clear", path)));
}
