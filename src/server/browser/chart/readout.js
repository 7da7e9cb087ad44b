
// Charts: times in the reader's zone, and the values under the pointer.
{
  const DAY = 86_400;
  const MONTH = 30 * DAY;
  /** In seconds. */
  const STEPS = [
    ...[1, 2, 5, 15, 30].flatMap((count) => [count, count * 60]),
    ...[1, 2, 3, 6, 12, 24, 48, 72, 168, 336].map((hours) => hours * 3600),
    ...[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 2400, 24_000].map((months) => months * MONTH),
  ].sort((one, other) => one - other);
  const TICK_ROOM = 64;

  const dataOf = (chart) => JSON.parse(chart.dataset.points);
  const share = ([low, high], value) => (value - low) / (high - low);
  const isTimed = ({ kind }) => kind === "time" || kind === "wall";

  /** A time that names no zone reads the same in every one. */
  const dateOf = ({ kind }, x) => new Date(kind === "wall" ? new Date(x).toISOString().slice(0, -1) : x);

  /** The tick that is `count` steps after a round time at or before `start`. */
  function tickAfter(start, step, count) {
    const [year, month, day] = [start.getFullYear(), start.getMonth(), start.getDate()];
    const rounded = (value, size) => (Math.floor(value / size) + count) * size;
    if (step >= MONTH) return new Date(year, rounded(year * 12 + month, step / MONTH) - year * 12);
    const monday = step >= 7 * DAY ? day - ((start.getDay() + 6) % 7) : day;
    if (step >= DAY) return new Date(year, month, monday + (count * step) / DAY);
    const seconds = start.getHours() * 3600 + start.getMinutes() * 60 + start.getSeconds();
    return new Date(year, month, day, 0, 0, rounded(seconds, step));
  }

  const isMidnight = (time) => !(time.getHours() || time.getMinutes() || time.getSeconds());

  function tickLabel(time, step) {
    if (step >= MONTH) return time.toLocaleString([], time.getMonth() ? { month: "short" } : { year: "numeric" });
    if (step >= DAY || isMidnight(time)) return time.toLocaleString([], { month: "short", day: "numeric" });
    return time.toLocaleTimeString([], { timeStyle: step < 60 ? "medium" : "short" });
  }

  function drawTimes(chart) {
    const data = dataOf(chart);
    if (!isTimed(data)) return;
    const [start, end] = data.x.map((x) => dateOf(data, x));
    const room = Math.max(2, find(".plot", chart).clientWidth / TICK_ROOM);
    const areDays = data.kind === "wall" && data.series.flat().every((x, at) => at % 2 || (data.origin + x) % (DAY * 1000) === 0);
    const least = Math.max((end - start) / 1000 / room, areDays ? DAY : 0);
    const step = STEPS.find((seconds) => seconds >= least * (seconds < 60 ? 1.3 : 1)) ?? STEPS.at(-1);
    const axis = find(".x", chart);
    axis.replaceChildren();
    // The day on which clocks go back has a few more.
    for (let count = 0; count < room + 4; count++) {
      const time = tickAfter(start, step, count);
      const place = share([start, end], time);
      if (place < 0 || place > 1) continue;
      const text = axis.appendChild(document.createElementNS(axis.namespaceURI, "text"));
      text.textContent = tickLabel(time, step);
      for (const [name, value] of Object.entries({ x: `${place * 100}%`, y: "100%", dy: "1.4em" })) text.setAttribute(name, value);
    }
  }

  /** The nearest of a series's points, as its x and y. */
  function nearest(flat, x) {
    let best = 0;
    for (let at = 2; at < flat.length; at += 2) {
      if (Math.abs(flat[at] - x) < Math.abs(flat[best] - x)) best = at;
    }
    return flat.length ? flat.slice(best, best + 2) : [Infinity];
  }

  function nameOf(data, x) {
    if (!isTimed(data)) return data.names?.[x] ?? Number(x.toPrecision(12));
    const time = dateOf(data, x);
    const timeStyle = time.getSeconds() ? "medium" : "short";
    return time.toLocaleString([], { dateStyle: "medium", timeStyle: data.kind === "wall" && isMidnight(time) ? undefined : timeStyle });
  }

  function showValues(chart, pointerX) {
    const [data, readout] = [dataOf(chart), find(".readout", chart)];
    const [box, frame] = [find(".plot", chart), chart].map((it) => it.getBoundingClientRect());
    const perPixel = (data.x[1] - data.x[0]) / box.width;
    const wanted = data.x[0] + (pointerX - box.left) * perPixel - data.origin;
    const [x] = nearest(data.series.flatMap((flat) => nearest(flat, wanted)), wanted);
    const left = box.left - frame.left - chart.clientLeft + share(data.x, data.origin + x) * box.width;
    const add = (parent, tag, fields) => parent.appendChild(Object.assign(document.createElement(tag), fields));
    readout.replaceChildren();
    const list = document.createElement("ul");
    add(list, "li", { textContent: nameOf(data, data.origin + x) });
    chart.querySelectorAll(".legend li").forEach(({ className, textContent: name }, at) => {
      const [own, y] = nearest(data.series[at], x);
      // Thinned series keep different points of one slice.
      if (own !== x && (data.series[at].length < 120 || Math.abs(own - x) > perPixel * box.width / 100)) return;
      const value = `${y.toLocaleString([], { maximumSignificantDigits: Number.isInteger(y) ? 16 : 7 })} ${find(".unit", chart).textContent}`;
      add(add(list, "li", { className, textContent: data.series.length > 1 ? `${name} ` : "" }), "strong", { textContent: value.trim() });
      add(readout, "i", { className }).style.bottom = `${share(data.y, y) * 100}%`;
    });
    readout.append(list);
    readout.hidden = false;
    Object.assign(readout.style, { left: `${left}px`, top: `${box.top - frame.top - chart.clientTop}px`, height: `${box.height}px` });
    const fitsRight = left + list.offsetWidth + 16 < frame.width;
    list.style.left = `${fitsRight ? 10 : Math.max(-list.offsetWidth - 10, -left)}px`;
  }

  const charts = () => document.querySelectorAll(".chart[data-points]");
  const hideValues = () => charts().forEach((chart) => (find(".readout", chart).hidden = true));
  let pointed;

  function point(event) {
    const chart = event.target.closest?.(".plot")?.closest(".chart");
    if (pointed) hideValues();
    pointed = chart && [chart, event.clientX];
    if (chart) showValues(...pointed);
  }

  function redraw() {
    charts().forEach(drawTimes);
    if (pointed?.[0].dataset.points) showValues(...pointed);
  }

  for (const name of ["pointermove", "pointerdown"]) document.addEventListener(name, point);
  // A finger's values stay when it is lifted.
  document.documentElement.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && point(event));
  document.addEventListener("shown", redraw);
  addEventListener("resize", redraw);
  redraw();
}
