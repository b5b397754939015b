import { merchant, operator, send } from "../api.js";
import { h, put } from "../dom.js";
import { badge, card, heading, link, problem } from "../parts/basics.js";
import { input, valuesOf } from "../parts/forms.js";

const ABOUT = new Map([
  [operator, ["Operator", "an operator's token", "PAGELINE_OPERATOR_TOKEN"]],
  [merchant, ["Merchant", "a merchant's token", "PAGELINE_TOKEN"]],
]);

async function roleOf(token) {
  const unknown = new Error("That token is not known, or it has ended.");
  if (!/^[!-~]+$/.test(token)) throw unknown;
  try {
    await send(token, "operator/jobs", { query: { limit: 1 } });
    return operator;
  } catch (error) {
    if (error.status === 403) return merchant;
    throw error.status === 401 ? unknown : error;
  }
}

export function tokenForm() {
  const notice = h("div");
  async function onsubmit(event) {
    event.preventDefault();
    // A whole line of client.env will do.
    const token = valuesOf(event.target).token.replace(/^PAGELINE_\w+=/, "");
    try {
      Object.assign(await roleOf(token), { hasEnded: false, token });
    } catch (error) {
      put(notice, problem(error));
    }
  }
  return [
    h("form.fields", { method: "post", onsubmit },
      input("Token", "token", {}, { type: "password", required: true }), h("button.primary", null, "Use token")),
    notice,
  ];
}

export function signInPage(role) {
  const [, wanted, variable] = ABOUT.get(role);
  return h("div.card.sign-in", null,
    heading("Sign in", `This page needs ${wanted}. It is kept in this tab only.`),
    role.hasEnded && h("p.notice.warn", { role: "alert" }, "The token that you gave has ended."),
    role === operator && merchant.token &&
      h("p.notice.busy", null, "You have given a merchant's token. With it you can ", link("try a file", "try"), "."),
    role === merchant && operator.token && h("p.notice.busy", null, "An operator's token can neither send nor read documents."),
    tokenForm(),
    h("p.muted", null, "After ", h("code", null, "pageline up"), ", it is ", h("code", null, variable), " in the data folder's ", h("code", null, "client.env"), "."));
}

export const tokensPage = () => [
  heading("Tokens", "An operator's token runs the pipeline and sees no content. A merchant's reads and sends its own documents."),
  card("In this tab",
    [...ABOUT].map(([role, [name]]) => h("div.row", null,
      h("strong", null, name),
      role.token ? badge("given", "good") : badge("none"),
      role.token && h("button.small", { "aria-label": `Forget the ${name.toLowerCase()} token`, onclick: () => (role.token = null) }, "Forget"))),
    tokenForm()),
];
