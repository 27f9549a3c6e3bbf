// Writes times, and places an axis's ticks, by the clock of a time zone that need not be the browser's.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
const STEPS = [
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 4, 7, 14].map((days) => days * DAY),
];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 600];

export class Clock {
  constructor(timeZone, locale) {
    const format = (options) => new Intl.DateTimeFormat(locale, { timeZone, hourCycle: "h23", ...options }).format;
    this.inFull = format({ dateStyle: "medium", timeStyle: "medium" });
    this.asTime = format({ hour: "2-digit", minute: "2-digit" });
    this.asDay = format({ day: "numeric", month: "short" });
    this.asMonth = format({ month: "short", year: "numeric" });
    // Swedish writes a time as ISO 8601 does.
    this.asIso = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" }).format;
  }

  /** Returns the time at which a clock in UTC shows what the zone's clock shows at `time`. */
  toWall(time) {
    return Date.parse(`${this.asIso(time).replace(" ", "T")}Z`);
  }

  fromWall(wall) {
    const guess = wall - (this.toWall(wall) - wall);
    return wall - (this.toWall(guess) - guess);
  }

  /** Returns at most about `count` round local times between `start` and `end`, each with its label. */
  ticks(start, end, count) {
    const least = (end - start) / count;
    const step = STEPS.find((each) => each >= least);
    const [first, last] = [this.toWall(start), this.toWall(end)];
    const ticks = [];
    if (step) {
      for (let wall = Math.ceil(first / step) * step; wall <= last; wall += step) {
        const value = this.fromWall(wall);
        ticks.push({ value, text: wall % DAY ? this.asTime(value) : this.asDay(value) });
      }
      return ticks;
    }
    const months = MONTH_STEPS.find((each) => each * 31 * DAY >= least) ?? MONTH_STEPS.at(-1);
    const year = new Date(first).getUTCFullYear();
    for (let month = 0; Date.UTC(year, month) <= last; month += months) {
      const value = this.fromWall(Date.UTC(year, month));
      if (value >= start) ticks.push({ value, text: this.asMonth(value) });
    }
    return ticks;
  }
}
