// The charts of console/chart.html. The page's address holds their range and variables, so a link shows the same.
import { ask, keepFresh } from "./asking.js";
import { Clock, DAY, HOUR, MINUTE } from "./clock.js";
import { Plot } from "./plot.js";

const SHORTEST_RANGE = 2 * MINUTE;
const SHORTEST_DRAG = 8; // pixels
const root = document.getElementById("history");
const form = root.querySelector("form");
const boxes = [...root.querySelectorAll("[type=checkbox]")];
const find = (name) => root.querySelector(`[data-${name}]`);
const locale = document.documentElement.lang.startsWith("tr") ? "tr" : "en-GB";
const clock = new Clock(root.dataset.zone, locale);

let view = null; // the answer that is drawn
let plots = [];
let cursor = null; // the time that was last pointed at
let drag = null; // where the mouse went down
let newestRequest = 0;

const currentQuery = () => new URLSearchParams(location.search);

/** Resolves to whether it has drawn the query's answer. */
async function load(query) {
  const request = ++newestRequest;
  root.ariaBusy = true;
  const response = await ask(`${root.dataset.url}?${query}`);
  const answer = await response?.json();
  if (request !== newestRequest) return false;
  root.ariaBusy = false;
  if (!response) return false;
  find("error").hidden = response.ok;
  if (!response.ok) {
    find("error").textContent = answer.message;
    if (view) tickShownVariables();
    return false;
  }
  view = answer;
  updateControls(query);
  draw();
  return true;
}

async function go(query) {
  if (await load(query)) history.pushState(null, "", `?${query}`);
}

function goToRange(range) {
  const variables = currentQuery().get("variables");
  return go(new URLSearchParams(variables === null ? range : { ...range, variables }));
}

function goToTimes(start, end) {
  const lacking = Math.max(SHORTEST_RANGE - (end - start), 0) / 2;
  return goToRange({ start: new Date(start - lacking).toISOString(), end: new Date(end + lacking).toISOString() });
}

function tickShownVariables() {
  for (const box of boxes) box.checked = view.lines.some((line) => line.code === box.value);
}

function updateControls(query) {
  form.start.value = view.start_text;
  form.end.value = view.end_text;
  tickShownVariables();
  const days = query.has("end") ? null : (query.get("days") ?? "1");
  for (const button of root.querySelectorAll("[data-days]")) {
    button.classList.toggle("q-main", button.dataset.days === days);
  }
  const shown = new URLSearchParams({
    start: new Date(view.start).toISOString(),
    end: new Date(view.end).toISOString(),
    variables: view.lines.map((line) => line.code),
  });
  find("download").href = `${find("download").dataset.download}?${shown}`;
  find("notices").textContent = view.notices.join(" ");
  find("newest").hidden = !view.newest;
}

function draw() {
  const charts = find("charts");
  const groups = new Map();
  for (const line of view.lines) {
    const key = `${line.group} ${line.unit}`;
    groups.set(key, [...(groups.get(key) ?? []), line]);
  }
  charts.style.minHeight = `${charts.offsetHeight}px`; // Otherwise the page would scroll up while it is empty.
  for (const plot of plots) plot.chart.destroy();
  charts.replaceChildren();
  plots = [...groups.values()].map((lines) => {
    const figure = root.querySelector("template").content.firstElementChild.cloneNode(true);
    charts.append(figure);
    return listen(new Plot(figure, lines, view, clock, locale));
  });
  charts.style.minHeight = "";
  drag = null;
  if (cursor !== null && view.start <= cursor && cursor <= view.end) point(cursor);
  else cursor = null;
}

function point(time) {
  cursor = time;
  for (const plot of plots) plot.read(time);
}

/** A finger only reads values, since it cannot do that without touching. It zooms with the buttons. */
function listen(plot) {
  plot.area.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "mouse" && event.button === 0) {
      drag = { x: event.clientX, time: plot.timeAt(event) };
      plot.area.setPointerCapture(event.pointerId);
    }
    point(plot.timeAt(event));
  });
  plot.area.addEventListener("pointermove", (event) => {
    point(plot.timeAt(event));
    if (drag) plot.highlight(drag.time, cursor);
  });
  plot.area.addEventListener("pointerup", (event) => {
    if (drag && Math.abs(event.clientX - drag.x) >= SHORTEST_DRAG) {
      const time = plot.timeAt(event);
      goToTimes(Math.min(drag.time, time), Math.max(drag.time, time));
    }
    drag = null;
  });
  return plot;
}

function zoom(factor) {
  const middle = (factor < 1 ? cursor : null) ?? (view.start + view.end) / 2;
  const length = (view.end - view.start) * factor;
  // A wider range grows into the past, and not into the empty future.
  const end = Math.min(middle + length / 2, Math.max(view.end, Date.now()));
  goToTimes(end - length, end);
}

root.addEventListener("click", ({ target }) => {
  if (target.dataset.days) goToRange({ days: target.dataset.days });
  if (!view) return;
  const shift = target.dataset.shift * (view.end - view.start);
  if (shift) goToTimes(view.start + shift, view.end + shift);
  if (target.dataset.zoom) zoom(Number(target.dataset.zoom));
  if (target.matches("[data-newest] button")) goToTimes(view.newest - DAY, view.newest + HOUR);
});
root.querySelector("details").addEventListener("change", () => {
  const query = currentQuery();
  query.set("variables", boxes.filter((box) => box.checked).map((box) => box.value).join());
  go(query);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  goToRange({ start: form.start.value, end: form.end.value });
});
addEventListener("popstate", () => load(currentQuery()));

// Only the last day follows the clock, and not while someone is changing it.
keepFresh(async () => {
  const query = currentQuery();
  const isLastDay = !query.has("end") && (query.get("days") ?? "1") === "1";
  const isInUse = drag || root.ariaBusy === "true" || document.activeElement.matches(".q-range input");
  if (isLastDay && !isInUse) await load(query);
}, 60);
load(currentQuery());
