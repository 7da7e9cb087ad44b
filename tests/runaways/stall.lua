-- Each paragraph here is a fence that stalls in one step inside Lua, after the first, which they
-- all start with. It sets the traps, quickly and with the collector off, and says so in `state`.
collectgarbage("stop")
local function weak_chain()
  -- Shuffled, since Lua is quick about keys that lie in the order of the chain.
  local chain, keys, random = setmetatable({}, { __mode = "k" }), {}, math.random
  for at = 1, 80000 do
    local other = random(at)
    keys[at] = keys[other]
    keys[other] = {}
  end
  for at = 2, #keys do chain[keys[at - 1]] = keys[at] end
  KEPT = { { keys[1] }, chain }
  state.set("trap", true)
end
-- A full table whose keys all collide once it has doubled.
local function full_table()
  local keys, size = {}, 1 << 17
  for at = 1, size do keys[at * (2 * size - 1)] = true end
  state.set("trap", true)
  return keys
end
local function collect()
  weak_chain()
  collectgarbage()
end

-- Collecting a chain of weak keys.
collect()

-- Growing a table whose keys collide.
full_table()[-1] = true

-- The same, in a function of Lua's own.
pcall(rawset, full_table(), -1, true)

-- The same, as `os.time` fills in its table.
local date = setmetatable(full_table(), { __index = { year = 2020, month = 1, day = 1 } })
os.time(date)

-- A collection that starts by itself.
weak_chain()
collectgarbage("restart")
while true do local _ = {} end

-- One that starts in a function in Rust.
weak_chain()
local list = { ("x"):rep(1000) }
collectgarbage("restart")
while true do json.encode(list) end

-- One that starts in a function of Lua's own.
weak_chain()
local format = ("x"):rep(10000)
collectgarbage("restart")
while true do os.date(format) end

-- One that the limit on memory starts.
weak_chain()
while true do local _ = ("x"):rep(1 << 16):rep(16) end

-- One under coroutines and callbacks from Rust, with handlers that would spin.
local function spin() while true do end end
local _ <close> = setmetatable({}, { __close = spin })
local text = setmetatable({}, { __tostring = coroutine.wrap(collect) })
xpcall(coroutine.wrap(string.gsub), spin, ("a"):rep(100000), "a+", function() print("x", text) end)

-- One in the text of an uncaught error.
error(setmetatable({}, { __tostring = collect }))
