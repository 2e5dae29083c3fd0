// Requests, whose failures are worded for the reader.

export async function api(path, options) {
  const response = await fetch(`api/${path}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is mirage serve still running?");
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  const { error, code } = body ?? { error: "The server failed. Its terminal says why.", code: "no-json" };
  throw Object.assign(new Error(error), { code });
}
