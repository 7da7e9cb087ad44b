// The values under the pointer.

/** How far, in pixels, the pointer may miss the end of a line or a lone point. */
const POINTER_SLACK = 8;

const nearestOf = (points, x) =>
  points.reduce((best, it) => (best && Math.abs(best.x - x) <= Math.abs(it.x - x) ? best : it), undefined);

/** The point nearest to `x`, of the unbroken lines that reach to within `slack` of it. */
function nearestPoint({ segments }, x, slack) {
  const near = segments.filter((flat) => x >= flat[0] - slack && x <= flat.at(-2) + slack);
  const points = near.flatMap((flat) => flat.flatMap((value, at) => (at % 2 ? [] : { x: value, y: flat[at + 1] })));
  return nearestOf(points, x);
}

/** A series's reading for this x. One that is further off than its own pace explains is another time's. */
function readingAt(series, x) {
  const point = nearestPoint(series, x, series.reach);
  return point && Math.abs(point.x - x) <= series.reach + series.slice ? point : undefined;
}

/** An x in words. A time leaves out its date if that is also the date of `beside`. */
function describeX(data, x, beside) {
  const value = data.origin + x;
  if (data.kind === "names") return data.names[Math.round(value)] ?? "";
  if (data.kind === "number") return String(Number(value.toPrecision(12)));
  const clock = clockOf(data.zone);
  const wall = clock.wall(value);
  if (data.kind === "days") return formatWall(new Date(value + DAY * 500), { dateStyle: "medium" });
  const isSameDay = beside !== undefined && dayOf(wall) === dayOf(clock.wall(data.origin + beside));
  return formatWall(wall, { dateStyle: isSameDay ? undefined : "medium", timeStyle: wall.getUTCSeconds() ? "medium" : "short" });
}

function showReadout(chart, pointerX) {
  const [data, readout] = [dataOf(chart), find(".readout", chart)];
  const [plot, frame] = [find(".plot", chart), chart].map((it) => it.getBoundingClientRect());
  const perPixel = (data.x[1] - data.x[0]) / plot.width;
  // The points count their x from `origin`.
  const pointed = data.x[0] - data.origin + (pointerX - plot.left) * perPixel;
  const candidates = data.series.map((it) => nearestPoint(it, pointed, Math.max(it.reach, POINTER_SLACK * perPixel)));
  const x = nearestOf(candidates.filter(Boolean), pointed)?.x ?? pointed;

  const list = create("ul");
  const heading = describeX(data, x);
  list.append(create("li", { textContent: heading }));
  readout.replaceChildren(list);
  findAll(".legend li", chart).forEach(({ className, textContent: name }, at) => {
    const row = list.appendChild(create("li", { className, textContent: data.series.length > 1 ? `${name} ` : "" }));
    const reading = readingAt(data.series[at], x);
    if (!reading) return row.append(create("span", { className: "quiet", textContent: "no value" }));
    const value = `${reading.y.toLocaleString([], { maximumSignificantDigits: 17 })} ${find(".unit", chart).textContent}`;
    row.append(create("strong", { textContent: value.trim() }));
    if (describeX(data, reading.x) !== heading) {
      row.append(create("small", { className: "quiet", textContent: ` at ${describeX(data, reading.x, x)}` }));
    }
    const dot = readout.insertBefore(create("i", { className }), list);
    Object.assign(dot.style, { left: `${(reading.x - x) / perPixel}px`, bottom: `${placeOn(data.y, reading.y) * 100}%` });
  });

  readout.hidden = false;
  const left = plot.left - frame.left - chart.clientLeft + placeOn(data.x, data.origin + x) * plot.width;
  Object.assign(readout.style, { left: `${left}px`, top: `${plot.top - frame.top - chart.clientTop}px`, height: `${plot.height}px` });
  const fitsRight = left + list.offsetWidth + 16 < frame.width;
  list.style.left = `${fitsRight ? 10 : Math.max(-list.offsetWidth - 10, -left)}px`;
}

/** The chart under the pointer, and the pointer's x. */
let pointer;

function followPointer(event) {
  const chart = event.target instanceof SVGElement && event.target.closest(".chart");
  if (pointer) charts().forEach((it) => (find(".readout", it).hidden = true));
  pointer = chart && [chart, event.clientX];
  if (pointer) showReadout(...pointer);
}

for (const type of ["pointermove", "pointerdown"]) document.addEventListener(type, followPointer);
// On a touch screen the values stay after the finger is lifted.
document.documentElement.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && followPointer(event));
document.addEventListener("shown", () => pointer?.[0]?.dataset.points && showReadout(...pointer));
