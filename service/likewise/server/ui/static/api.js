// Requests to the service. Addresses are relative, to work under a root path.

const ACCEPTED = { json: "application/json", html: "text/html", file: "text/csv" };

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail?.[0]?.msg ?? detail ?? `The service answered with status ${status}.`);
    const [, part, name] = detail?.[0]?.loc ?? [];
    Object.assign(this, { status, part, column: part === "features" ? name : undefined });
  }

  get passing() {
    return [0, 409, 502, 503, 504].includes(this.status);
  }
}

export function withQuery(path, query) {
  return `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => (value ?? "") !== ""))}`;
}

// A header holds bytes, and the service compares the key's UTF-8.
const credentials = (key) =>
  key ? { authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};

// An id too long for a float would be rounded, and then name another row.
const exactIds = (name, value, context) =>
  name === "id" && typeof value === "number" && !Number.isSafeInteger(value) ? context.source : value;

export async function ask(path, { key, signal, body, method = body ? "POST" : "GET", as = "json" }) {
  const headers = { accept: ACCEPTED[as], ...credentials(key) };
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  try {
    const response = await fetch(path, { method, headers, signal, body: sent });
    if (!response.ok) throw new Refusal(response.status, (await response.json().catch(() => ({}))).detail);
    if (as === "file") return await response.blob();
    return as === "json" ? JSON.parse(await response.text(), exactIds) : await response.text();
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(0, "The service is not answering.");
  }
}

export const askOrNull = (path, options) =>
  ask(path, options).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

// Blocks the page. Only for the browser's own Print, which waits for no promise.
export function askNow(path, { key, body }) {
  const request = new XMLHttpRequest();
  request.open("POST", path, false);
  for (const [name, value] of Object.entries(credentials(key))) request.setRequestHeader(name, value);
  request.send(JSON.stringify(body));
  if (request.status !== 200) throw new Refusal(request.status);
  return JSON.parse(request.responseText, exactIds);
}
