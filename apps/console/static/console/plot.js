// One chart, of lines that share a unit. Chart.js, which draws it, comes with Unfold and is on every page.

const COLOURS = ["#2563eb", "#d97706", "#059669", "#9333ea", "#db2777", "#0891b2", "#65a30d", "#78716c"];
const AXIS_WIDTH = 52; // Only very long numbers need more, so the charts' times line up.
const PIXELS_PER_TICK = 70;
const REACH = 12; // A value or an alarm counts as under the pointer within so many pixels.
const GREY = "#8b8f98"; // It can be read on a light page and on a dark one.

export class Plot {
  constructor(figure, lines, view, clock, locale) {
    Object.assign(this, { figure, lines, view, clock });
    this.number = new Intl.NumberFormat(locale, { maximumFractionDigits: 3 }).format;
    this.area = figure.querySelector(".q-plot");
    const { group, unit } = lines[0];
    const title = unit ? `${group} (${unit})` : group;
    figure.querySelector("h3").textContent = title;
    figure.querySelector("canvas").ariaLabel = title;
    this.outputs = lines.map((line, index) => this.addToReadout(line, COLOURS[index % COLOURS.length]));
    this.chart = new Chart(figure.querySelector("canvas"), {
      type: "line",
      data: { datasets: lines.map((line, index) => dataset(line, COLOURS[index % COLOURS.length])) },
      options: this.options(locale),
      plugins: [{ id: "marks", beforeDatasetsDraw: (chart) => drawMarks(chart, view.marks) }],
    });
  }

  addToReadout(line, colour) {
    const [row, name, code, output] = ["div", "span", "code", "output"].map((tag) => document.createElement(tag));
    row.style.setProperty("--key", colour);
    name.className = "q-key";
    code.textContent = line.code;
    name.append(`${line.words} `, code);
    row.append(name, output);
    this.figure.querySelector(".q-readout").append(row);
    return output;
  }

  options(locale) {
    const style = { grid: { color: "#8882" }, border: { display: false } };
    const x = {
      ...style,
      type: "linear",
      min: this.view.start,
      max: this.view.end,
      afterBuildTicks: (axis) => {
        const count = (axis.chart.width - AXIS_WIDTH) / PIXELS_PER_TICK;
        axis.ticks = this.clock.ticks(axis.min, axis.max, Math.max(count, 2));
      },
      afterFit: (axis) => (axis.paddingLeft = axis.paddingRight = 0),
      ticks: { color: GREY, maxRotation: 0, autoSkip: false, callback: (_, index, ticks) => ticks[index].text },
    };
    const y = {
      ...style,
      afterFit: (axis) => (axis.width = Math.max(axis.width, AXIS_WIDTH)),
      ticks: { color: GREY, maxTicksLimit: 6 },
    };
    return {
      locale,
      animation: false,
      events: [],
      maintainAspectRatio: false,
      layout: { autoPadding: false, padding: { right: 16 } },
      plugins: { legend: { display: false }, tooltip: { enabled: false } },
      scales: { x, y },
    };
  }

  timeAt(event) {
    const time = this.chart.scales.x.getValueForPixel(event.clientX - this.area.getBoundingClientRect().left);
    return Math.min(Math.max(time, this.view.start), this.view.end);
  }

  /** Shades the time between two moments, or draws a line if they are the same. */
  highlight(first, second) {
    const [left, right] = [first, second].map((time) => this.chart.scales.x.getPixelForValue(time));
    const cursor = this.figure.querySelector(".q-cursor");
    cursor.hidden = false;
    cursor.style.left = `${Math.min(left, right)}px`;
    cursor.style.width = `${Math.abs(right - left)}px`;
  }

  /** Shows the values that are nearest to a time, and the irrigations, outages and alarms there. */
  read(time) {
    const reach = (REACH * (this.view.end - this.view.start)) / this.chart.scales.x.width;
    const points = this.lines.map((line) => pointAt(line.points, time, reach));
    const moment = nearest(points.filter(Boolean), time)?.[0] ?? time;
    points.forEach((point, index) => {
      this.outputs[index].value = point ? `${this.number(point[1])} ${this.lines[index].unit}` : "–";
    });
    const marks = this.view.marks.filter((mark) => {
      const margin = mark.kind === "irrigation" ? 0 : reach;
      return mark.start - margin <= time && time <= mark.end + margin;
    });
    this.figure.querySelector("time").textContent = this.clock.inFull(moment);
    this.figure.querySelector(".q-marks").textContent = marks.map((mark) => this.describe(mark)).join("; ");
    this.highlight(moment, moment);
  }

  describe({ text, start, end }) {
    const write = (time) => `${this.clock.asDay(time)} ${this.clock.asTime(time)}`;
    return start === end ? `${text}, ${write(start)}` : `${text}, ${write(start)} – ${write(end)}`;
  }
}

function dataset({ points }, colour) {
  const isValue = (index) => (points[index]?.[1] ?? null) !== null;
  return {
    data: points.map(([x, y]) => ({ x, y })),
    borderColor: colour,
    backgroundColor: colour,
    borderWidth: 1.5,
    borderJoinStyle: "round",
    // A value between two gaps has no line, so it needs a dot.
    pointRadius: points.map((_, index) => (points.length <= 60 || !(isValue(index - 1) || isValue(index + 1)) ? 2 : 0)),
  };
}

function nearest(points, time) {
  return points.sort((one, other) => Math.abs(one[0] - time) - Math.abs(other[0] - time))[0];
}

/** Where there is no line, only a point within `reach` counts. */
function pointAt(points, time, reach) {
  const before = points.findLast(([each]) => each <= time);
  const after = points.find(([each]) => each > time);
  const values = [before, after].filter((point) => point && point[1] !== null);
  const point = nearest(values, time);
  return point && (values.length === 2 || Math.abs(point[0] - time) <= reach) ? point : null;
}

function drawMarks({ ctx, canvas, chartArea, scales }, marks) {
  const style = getComputedStyle(canvas);
  ctx.save();
  for (const { kind, start, end } of marks) {
    const left = Math.max(scales.x.getPixelForValue(start), chartArea.left);
    const right = Math.min(scales.x.getPixelForValue(end), chartArea.right);
    ctx.fillStyle = style.getPropertyValue(`--${kind}`);
    ctx.fillRect(left, chartArea.top, Math.max(right - left, 1.5), chartArea.height);
  }
  ctx.restore();
}
