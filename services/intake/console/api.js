// The HTTP API, as one of two roles. Tokens live in this tab only, and travel only in a header.

import { queryString } from "./address.js";
import { setClock } from "./format.js";

const PATIENCE_MS = 60_000;

export class ApiError extends Error {
  constructor(message, status = 0, reason = null) {
    super(message);
    Object.assign(this, { status, reason });
  }
}

export async function send(token, path, { query, json, method, body, signal } = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  if (json) [headers["Content-Type"], body] = ["application/json", JSON.stringify(json)];
  const response = await fetch(`../v1/${path}${queryString(query)}`, {
    method: method ?? (body ? "POST" : "GET"),
    headers,
    body,
    signal,
    cache: "no-store",
  }).catch(() => {
    throw new ApiError("The API does not answer.");
  });
  setClock(response.headers.get("Date"));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(problem.detail ?? `The API answered ${response.status}.`, response.status, problem.reason);
}

class Role {
  constructor(name) {
    this.key = `pageline.${name}`;
  }

  get token() {
    return sessionStorage.getItem(this.key);
  }

  set token(token) {
    if (token) sessionStorage.setItem(this.key, token);
    else sessionStorage.removeItem(this.key);
    dispatchEvent(new Event("tokenchange"));
  }

  async send(path, options) {
    const token = this.token;
    try {
      return await send(token, path, options);
    } catch (error) {
      if (error.status === 401 && token && token === this.token) {
        this.hasEnded = true;
        this.token = null;
      }
      throw error;
    }
  }

  async json(path, options) {
    const signal = options?.body ? undefined : AbortSignal.timeout(PATIENCE_MS);
    return (await this.send(path, { signal, ...options })).json();
  }

  /** The objects of a streamed answer. Its last line is "end", or why it stopped short. */
  async *lines(path, options) {
    const reader = (await this.send(path, options)).body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read; !(read = await reader.read()).done; ) {
      const lines = (rest + read.value).split("\n");
      rest = lines.pop();
      for (const item of lines.map((line) => JSON.parse(line))) {
        if (item === "end") return;
        if (typeof item === "string") throw new ApiError(item);
        yield item;
      }
    }
    throw new ApiError("The answer was cut short.");
  }

  async save(path, name) {
    const href = URL.createObjectURL(await (await this.send(path)).blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  }
}

export const operator = new Role("operator");
export const merchant = new Role("merchant");
