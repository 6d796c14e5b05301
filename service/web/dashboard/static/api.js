// Addresses are relative, so the page also works under a proxy's path.
import { words } from "./format.js";

export const address = (path, query = {}) => {
  const url = new URL(`api/v1/${path}`, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    if (value != null && value !== "") url.searchParams.set(name, value);
  }
  return url;
};

/** A validator's complaint, without its jargon. */
function plainly({ loc, msg, type }) {
  if (type === "value_error") return `${words(msg.replace("Value error, ", ""))}.`;
  const field = words(loc.findLast((part) => typeof part === "string"));
  const complaint = type === "too_short" || type === "missing" ? "cannot be empty" : msg.replace(/^\w+ should/u, "should");
  return `${field} ${complaint}.`;
}

export async function request(method, path, { query, json, body } = {}) {
  const headers = json === undefined ? {} : { "Content-Type": "application/json" };
  const response = await fetch(address(path, query), {
    method,
    headers,
    body: body ?? JSON.stringify(json),
  }).catch(() => {
    throw new Error("Workface does not answer. Check that it is running, then try again.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const message = Array.isArray(detail) ? detail.map(plainly).join(" ") : detail;
  if (response.status === 401) location.reload(); // the box answers with its login page
  throw new Error(message ?? `Workface failed (error ${response.status}). Its log says why.`);
}

export const get = async (path, query) => (await request("GET", path, { query })).json();

export async function send(method, path, json) {
  const response = await request(method, path, { json });
  return response.status === 204 ? null : response.json();
}
