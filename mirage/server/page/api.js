// Requests, whose failures are worded for the reader.

export async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch((error) => {
    throw options?.signal?.aborted ? error : new Error("The server does not answer. Is mirage serve still running?");
  });
  if (response.ok) return response;
  const { error, code } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `The server failed (${response.status}). Its terminal says why.`), { code });
}

export const api = async (path, options) => (await request(path, options)).json();

/** An image or a video is not told why it failed, and a request is. Gives nothing if the server is not the cause. */
export const whyNot = (path) => request(path, { headers: { Range: "bytes=0-0" } }).then(() => undefined, (error) => error.message);
