-- For wrk: sends the requests in a file, which zero bytes divide, in turn. Ends with a line of JSON.

---@type string[]
local requests = {}

---@param arguments string[]
function init(arguments)
  local file = assert(io.open(arguments[1], "rb"))
  for text in file:read("*a"):gmatch("%Z+") do
    requests[#requests + 1] = text
  end
  file:close()
end

local sent = 0

---@return string
function request()
  sent = sent % #requests + 1
  return requests[sent]
end

---@param summary table
---@param latency table
function done(summary, latency)
  local errors = summary.errors
  local broken = errors.connect + errors.read + errors.write + errors.timeout
  local line = '{"requests": %d, "seconds": %f, "failures": %d, "broken_connections": %d, "p99_ms": %f}'
  print(line:format(summary.requests, summary.duration / 1e6, errors.status, broken, latency:percentile(99) / 1e3))
end
