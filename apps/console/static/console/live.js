// Keeps the parts of a device's page that are marked `data-live` up to date.
import { ask, keepFresh } from "./asking.js";

keepFresh(async () => {
  const response = await ask(document.querySelector("[data-live-url]").dataset.liveUrl);
  if (!response) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of fresh.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(part.id);
    // A part that has not changed keeps its focus and selection.
    if (!shown.isEqualNode(part)) shown.replaceWith(part);
  }
}, 15);
