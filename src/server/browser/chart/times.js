// A chart's times, on its axis and in its table: in the node's zone, or else in the reader's.

const DAY = 86_400;
const MONTH = 30 * DAY;
/** The distances that ticks may have, in seconds. */
const TICK_STEPS = [
  ...[1, 2, 5, 15, 30].flatMap((count) => [count, count * 60]),
  ...[1, 2, 3, 6, 12, 24, 48, 72, 168, 336].map((hours) => hours * 3600),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 2400, 24_000].map((months) => months * MONTH),
].sort((one, other) => one - other);
const PIXELS_PER_TICK = 64;

const charts = () => findAll(".chart[data-points]");
const dataOf = (chart) => JSON.parse(chart.dataset.points);
/** From 0 at an axis's low end to 1 at its high one. */
const placeOn = ([low, high], value) => (value - low) / (high - low);

/**
 * Converts between instants and a zone's wall clock. A wall time is a Date whose UTC fields read as
 * that clock does, since a Date can't do arithmetic in any other zone than UTC and the reader's.
 */
function clockOf(timeZone) {
  const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  const offsetAt = (instant) => {
    const [, sign, hours, minutes] = format.format(instant).match(/([+-])(\d\d):(\d\d)/) ?? [, "+", 0, 0];
    return Number(sign + (hours * 60 + Number(minutes))) * 60_000;
  };
  return {
    wall: (instant) => new Date(instant + offsetAt(instant)),
    instant: (wall) => wall - offsetAt(wall - offsetAt(wall)),
  };
}

const formatWall = (wall, options) => wall.toLocaleString([], { timeZone: "UTC", ...options });
const dayOf = (wall) => Math.floor(wall / 1000 / DAY);
const isMidnight = (wall) => wall % (DAY * 1000) === 0;

/** The wall time that is `count` steps after the last round one at or before `start`. */
function tickAfter(start, step, count) {
  const rounded = (value, size, shift = 0) => (Math.floor((value - shift) / size) + count) * size + shift;
  if (step >= MONTH) {
    const year = start.getUTCFullYear();
    return Date.UTC(year, rounded(year * 12 + start.getUTCMonth(), step / MONTH) - year * 12);
  }
  // Weeks start on Monday, and 1970 started four days before one.
  return rounded(start / 1000, step, step >= 7 * DAY ? 4 * DAY : 0) * 1000;
}

function tickLabel(wall, step) {
  if (step >= MONTH) return formatWall(wall, wall.getUTCMonth() ? { month: "short" } : { year: "numeric" });
  if (step >= DAY || isMidnight(wall)) return formatWall(wall, { month: "short", day: "numeric" });
  return formatWall(wall, { timeStyle: step < 60 ? "medium" : "short" });
}

function drawTimeAxis(chart, data) {
  const clock = clockOf(data.zone);
  const [start, end] = data.x;
  const most = Math.max(2, find(".plot", chart).clientWidth / PIXELS_PER_TICK);
  const least = Math.max((end - start) / 1000 / most, data.kind === "days" ? DAY : 0);
  // A label with seconds is wider.
  const step = TICK_STEPS.find((seconds) => seconds >= least * (seconds < 60 ? 1.3 : 1)) ?? TICK_STEPS.at(-1);
  // A few more are tried than fit, for the day on which clocks go back.
  const tried = Array.from({ length: most + 5 }, (_, count) => clock.instant(tickAfter(clock.wall(start), step, count)));
  const ticks = [...new Set(tried)].filter((instant) => instant >= start && instant <= end);
  const walls = ticks.map(clock.wall);
  const axis = find(".x", chart);
  axis.replaceChildren();
  const addLabel = (instant, textContent, dy) => {
    const text = axis.appendChild(Object.assign(document.createElementNS(axis.namespaceURI, "text"), { textContent }));
    const attributes = { x: `${placeOn(data.x, instant) * 100}%`, y: "100%", dy };
    for (const [name, value] of Object.entries(attributes)) text.setAttribute(name, value);
  };
  ticks.forEach((instant, at) => addLabel(instant, tickLabel(walls[at], step), "1.4em"));
  // Hours alone would be taken for today's.
  if (step < DAY && ticks.length && !walls.some(isMidnight) && dayOf(walls[0]) !== dayOf(clock.wall(Date.now()))) {
    addLabel(ticks[0], tickLabel(walls[0], DAY), "2.6em");
  }
}

function drawTableTimes(figure) {
  const options = { timeZone: figure.dataset.zone, dateStyle: "medium" };
  const times = findAll("time", figure).filter((time) => time.textContent === time.dateTime);
  const hasSeconds = times.some((time) => new Date(time.dateTime).getUTCSeconds());
  const format = new Intl.DateTimeFormat([], { ...options, timeStyle: hasSeconds ? "medium" : "short" });
  for (const time of times) time.textContent = format.format(new Date(time.dateTime));
}

function drawTimes() {
  findAll(".chart").forEach(drawTableTimes);
  for (const chart of charts()) {
    const data = dataOf(chart);
    if (data.kind === "time" || data.kind === "days") drawTimeAxis(chart, data);
  }
}

document.addEventListener("shown", drawTimes);
addEventListener("resize", drawTimes);
