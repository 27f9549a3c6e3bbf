// Asks the admin for something in the background, and says on the page when that has stopped working.

/** Resolves to the response, or to null if the session has ended or Qapu did not answer. */
export async function ask(url) {
  // The admin answers a request without a session with a redirect to its login page.
  const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(60_000) }).catch(() => null);
  const hasEnded = response?.type === "opaqueredirect";
  const isAnswered = Boolean(response?.ok) || response?.status === 400;
  const prompt = document.getElementById("session-ended");
  prompt.hidden = !hasEnded;
  prompt.querySelector("a").href = location.pathname + location.search;
  document.getElementById("not-reachable").hidden = isAnswered || hasEnded;
  document.querySelector(".q-overview").classList.toggle("q-outdated", !isAnswered);
  return isAnswered ? response : null;
}

/** Calls `refresh` every so many seconds while the page is in view, and as soon as it comes back into view. */
export function keepFresh(refresh, seconds) {
  let isWaiting = false;
  async function refreshIfSeen() {
    if (document.hidden || isWaiting) return;
    isWaiting = true;
    await refresh().finally(() => (isWaiting = false));
  }
  setInterval(refreshIfSeen, seconds * 1000);
  document.addEventListener("visibilitychange", refreshIfSeen);
}
