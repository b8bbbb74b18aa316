// Questions to the server. Replies may overtake one another, so each caller says how to cope.

export class Refusal extends Error {}
export class Outdated extends Error {}

export async function ask(question, query = {}, body = undefined) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`api/${question}?${new URLSearchParams(query)}`, options);
  if (response.ok) return response.json();
  throw new (response.status === 409 ? Outdated : Refusal)(await response.text());
}

/** Wraps promises so that only the newest settles: older ones stay pending for good. */
export function newestOnly() {
  let newest;
  return (promise) => {
    newest = promise;
    return new Promise((resolve) => {
      const settle = () => promise === newest && resolve(promise);
      promise.then(settle, settle);
    });
  };
}

/** Runs the task once at a time. Calls that come meanwhile make one more run. */
export function coalesced(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}
