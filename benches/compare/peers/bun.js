// The mix for Bun, with no sandbox and no limits. A module is loaded once, a nested call is a
// function call, and a template is a template literal.

const SIGNING_KEY = "for-benchmarks-only";
const STORED = { "config.name": "reader", "config.count": 1 };
const STOP = /van=([A-Za-z0-9]+) ([a-z]+) at <([^>]+)> in (\d+) min/g;
const ZONES = {
  home: { base: 390, perStep: 45, days: 1 },
  islands: { base: 640, perStep: 70, days: 3 },
  europe: { base: 980, perStep: 130, days: 4 },
  world: { base: 1850, perStep: 310, days: 9 },
};

const calls = {
  small({ name = "reader", count = 1 }) {
    return { greeting: `Hello, ${name}`, n: 2 * count };
  },

  rows({ count = 100 }) {
    const items = [];
    for (let n = 1; n <= count; n++) {
      items.push({ name: `item${n}`, status: n % 2 ? "down" : "up", metrics: { count: 3 * n } });
    }
    return { items };
  },

  ingest({ scans }) {
    const depots = {};
    for (const scan of scans) {
      const depot = (depots[scan.depot] ??= { parcels: 0, grams: 0, damaged: 0 });
      depot.parcels += 1;
      depot.grams += scan.grams;
      if (!scan.intact) depot.damaged += 1;
    }
    return depots;
  },

  module({ grams, zone }) {
    const { base, perStep, days } = ZONES[zone];
    const cents = base + perStep * Math.ceil(grams / 250);
    return { cents, tax: Math.floor((cents * 19) / 100), days };
  },

  text({ journal }) {
    const summary = { stops: {}, minutes: 0 };
    for (const [, van, outcome, address, minutes] of journal.matchAll(STOP)) {
      const label = `${van.toUpperCase()}, ${address.replace(/^\d+\s+/, "")}: ${outcome}`;
      summary.stops[label] = (summary.stops[label] ?? 0) + 1;
      summary.minutes += Number(minutes);
    }
    return summary;
  },

  async proxy({ carrier }) {
    const tracking = await (await fetch(carrier)).json();
    return { parcel: tracking.parcel, depot: tracking.last_scan.depot };
  },

  chain({ name }) {
    return [1, 2, 3].map((count) => calls.small({ name, count }).n);
  },
};

const routes = {
  async "/hook/hook"(request) {
    const body = await request.text();
    const expected = new Bun.CryptoHasher("sha1", SIGNING_KEY).update(body).digest("hex");
    if (request.headers.get("x-carrier-signature") !== expected) {
      return new Response(null, { status: 403 });
    }
    const { scans } = JSON.parse(body);
    return Response.json({ received: scans.length, latest: scans.at(-1).at });
  },

  async "/api/call/page"(request) {
    const { count } = await request.json();
    const parcels = [];
    for (let n = 1; n <= count; n++) {
      parcels.push({ code: `PX${n}`, service: n % 5 ? "standard" : "express", size: { grams: 40 * n } });
    }
    const lines = parcels.map(({ code, size, service }) => `${code}: ${size.grams} g by ${service}`);
    return new Response(lines.join("\n"));
  },

  "/api/peek/small"(request) {
    const path = new URL(request.url).searchParams.get("path");
    return Response.json({ slug: "small", path, value: STORED[path], format: "json" });
  },
};

for (const [slug, work] of Object.entries(calls)) {
  const metadata = { type: "graphnode", slug, path: "fetch", target_fence: "javascript" };
  routes[`/api/call/${slug}`] = async (request) => Response.json({ data: await work(await request.json()), metadata });
}

Bun.serve({ hostname: "127.0.0.1", port: Number(process.env.PORT), routes });
