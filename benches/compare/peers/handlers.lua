-- The mix for nginx, with no sandbox and no limits. A module is loaded once, a nested call is a
-- function call, and a template is string concatenation.

local cjson = require("cjson")
local postage = require("postage")

local SIGNING_KEY = "for-benchmarks-only"
local DIGEST_IN_HEX = string.rep("%02x", 20)
local STORED = { ["config.name"] = "reader", ["config.count"] = 1 }

---@return string
local function request_body()
  ngx.req.read_body()
  return ngx.req.get_body_data()
end

---@param text string
local function reply(text)
  ngx.header["Content-Length"] = #text
  ngx.print(text)
end

---@type table<string, fun(params: table): table>
local calls = {}

function calls.small(params)
  return { greeting = "Hello, " .. (params.name or "reader"), n = 2 * (params.count or 1) }
end

function calls.rows(params)
  local items = {}
  for n = 1, params.count or 100 do
    local status = n % 2 == 1 and "down" or "up"
    items[n] = { name = "item" .. n, status = status, metrics = { count = 3 * n } }
  end
  return { items = items }
end

function calls.ingest(params)
  local depots = {}
  for _, scan in ipairs(params.scans) do
    local depot = depots[scan.depot]
    if not depot then
      depot = { parcels = 0, grams = 0, damaged = 0 }
      depots[scan.depot] = depot
    end
    depot.parcels = depot.parcels + 1
    depot.grams = depot.grams + scan.grams
    if not scan.intact then
      depot.damaged = depot.damaged + 1
    end
  end
  return depots
end

function calls.module(params)
  return postage.quote(params.grams, params.zone)
end

function calls.text(params)
  local stops, total = {}, 0
  for van, outcome, address, minutes in params.journal:gmatch("van=(%w+) (%l+) at <([^>]+)> in (%d+) min") do
    local street = address:gsub("^%d+%s+", "")
    local label = ("%s, %s: %s"):format(van:upper(), street, outcome)
    stops[label] = (stops[label] or 0) + 1
    total = total + tonumber(minutes)
  end
  return { stops = stops, minutes = total }
end

function calls.proxy()
  local answer = ngx.location.capture("/tracking", { body = "" })
  local tracking = cjson.decode(answer.body)
  return { parcel = tracking.parcel, depot = tracking.last_scan.depot }
end

function calls.chain(params)
  local doubles = {}
  for turn = 1, 3 do
    doubles[turn] = calls.small({ name = params.name, count = turn }).n
  end
  return doubles
end

---@type table<string, fun()>
local handlers = {}

for slug, work in pairs(calls) do
  local metadata = { type = "graphnode", slug = slug, path = "fetch", target_fence = "lua[execute=true]" }
  handlers[slug] = function()
    reply(cjson.encode({ data = work(cjson.decode(request_body())), metadata = metadata }))
  end
end

function handlers.hook()
  local body = request_body()
  local expected = DIGEST_IN_HEX:format(ngx.hmac_sha1(SIGNING_KEY, body):byte(1, -1))
  if ngx.var.http_x_carrier_signature ~= expected then
    return ngx.exit(ngx.HTTP_FORBIDDEN)
  end
  local scans = cjson.decode(body).scans
  reply(cjson.encode({ received = #scans, latest = scans[#scans].at }))
end

function handlers.page()
  local parcels, lines = {}, {}
  for n = 1, cjson.decode(request_body()).count do
    local service = n % 5 == 0 and "express" or "standard"
    parcels[n] = { code = "PX" .. n, service = service, size = { grams = 40 * n } }
  end
  for n, parcel in ipairs(parcels) do
    lines[n] = parcel.code .. ": " .. parcel.size.grams .. " g by " .. parcel.service
  end
  reply(table.concat(lines, "\n"))
end

function handlers.peek()
  local address = ngx.var.arg_path
  reply(cjson.encode({ slug = "small", path = address, value = STORED[address], format = "json" }))
end

return handlers
