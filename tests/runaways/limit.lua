-- One long string. Each paragraph here is a fence that needs too much memory, or gives too much.
pcall(string.rep, "x", 1 << 50)

-- Many strings, with the failure caught.
local kept = {}
while true do pcall(function() kept[#kept + 1] = ("x"):rep(100000) .. #kept end) end

-- Many small tables, in a coroutine.
coroutine.resume(coroutine.create(function()
  local chain
  while true do chain = { chain } end
end))

-- A string that doubles, with a message handler that would spin.
local text = "x"
xpcall(function() while true do text = text .. text end end, function() while true do end end)

-- Coroutines that are kept.
local kept = {}
while true do kept[#kept + 1] = coroutine.create(print) end

-- A buffer inside C.
pcall(string.pack, "c2000000000", "")

-- A gsub that grows.
pcall(string.gsub, ("a"):rep(100000), "a?", ("b"):rep(100000))

-- Buffers of gsubs inside one another.
local text = ("a"):rep(1000000) .. "b"
local function grow() return (text:gsub("b+", grow)) end
pcall(grow)

-- Captures that each copy the subject.
pcall(string.match, ("a"):rep(2000000), ("("):rep(32) .. ".*" .. (")"):rep(32))

-- JSON that is small only as text.
pcall(json.decode, "[" .. ("[],"):rep(500000) .. "[]]")

-- A result that doubles fifty times.
result = { 1 }
for _ = 1, 50 do result = { left = result, right = result } end

-- A result that repeats one long string.
local text = ("x"):rep(1000000)
result = {}
for at = 1, 50000 do result[at] = text end

-- A deep result.
for _ = 1, 10000 do result = { result } end

-- Recursion without end.
local function again() return 1 + again() end
pcall(again)
