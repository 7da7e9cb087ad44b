-- A bare loop. Each paragraph here is a fence that only its deadline ends.
while true do end

-- Tail calls.
local function again() return again() end
again()

-- Protected calls that catch the stop.
while true do pcall(function() while true do end end) end

-- A message handler, which Lua would run with hooks off.
local function spin() while true do end end
xpcall(spin, spin)

-- A message handler that has begun before the stop.
xpcall(error, function() while true do end end)

-- Fresh coroutines.
while true do coroutine.resume(coroutine.create(function() while true do end end)) end

-- Fresh coroutines that run no Lua at all.
local text = ("x"):rep(1000000)
while true do coroutine.wrap(string.upper)(text) end

-- Coroutines inside coroutines inside a callback from C.
local function nest(depth)
  while depth == 0 do end
  coroutine.wrap(nest)(depth - 1)
end
table.sort({ 2, 1 }, function() nest(50) end)

-- A close handler that outlives the loop.
local function spin() while true do end end
local _ <close> = setmetatable({}, { __close = spin })
spin()

-- A close handler of a coroutine that the stop has killed.
local function spin() while true do end end
coroutine.wrap(function()
  local _ <close> = setmetatable({}, { __close = spin })
  spin()
end)()

-- A close handler under coroutine.close.
local worker = coroutine.create(function()
  local _ <close> = setmetatable({}, { __close = function() while true do end end })
  coroutine.yield()
end)
coroutine.resume(worker)
coroutine.close(worker)

-- The text of an uncaught error.
error(setmetatable({}, { __tostring = function() while true do end end }))

-- The text of something printed.
print(setmetatable({}, { __tostring = function() while true do end end }))

-- A loop at the bottom of a deep stack.
local function descend(depth)
  while depth == 0 do end
  return 1 + descend(depth - 1)
end
descend(100000)

-- Requests that are answered at once.
while true do context.registry.exists("n") end

-- A sleep that is caught.
while true do pcall(time.sleep, 1000) end

-- A reader that never ends.
load(function() while true do end end)

-- A text that takes the compiler quadratic time.
load("return x" .. (" or x"):rep(1000000))

-- A backtracking find.
string.find(("a"):rep(40), ("a*"):rep(20) .. "b")

-- A backtracking match, by optional items.
string.match(("a"):rep(90), ("a?"):rep(90) .. ("a"):rep(90) .. "b")

-- A backtracking gmatch.
for _ in string.gmatch(("a"):rep(60), (".-"):rep(20) .. "b") do end

-- A quadratic gsub, by balanced brackets.
string.gsub(("("):rep(3000000), "%b()", "")

-- A long replacement that gives nothing.
string.gsub(("a"):rep(1000000), "", ("%0"):rep(1000000))

-- A gsub whose function spins.
string.gsub(("a"):rep(100000), "a+", function() while true do end end)

-- A plain find that nearly matches everywhere, and empty repetitions: quick, so in a loop.
local text, part = ("a"):rep(4000000), ("a"):rep(2000000) .. "b"
while true do
  string.find(text, part, 1, true)
  string.rep("", math.maxinteger)
end

-- A long set in brackets, tried on each byte of a long subject.
local text = ("a"):rep(1000000)
string.find(text, "[" .. ("b"):rep(1000000) .. "a]*a*b")

-- One long string as many arguments, to be measured.
local text, list = ("a"):rep(5000000), {}
for at = 1, 100000 do list[at] = text end
string.format(("%.1s"):rep(#list), table.unpack(list))

-- The same, to be compared.
local text, list = ("a"):rep(5000000), {}
for at = 1, 100000 do list[at] = text end
math.max(table.unpack(list))

-- The same, to be read as bytes.
local text, list = (" "):rep(5000000) .. "1", {}
for at = 1, 100000 do list[at] = text end
pcall(string.char, table.unpack(list))

-- The same, to be read as characters.
local text, list = (" "):rep(5000000) .. "1", {}
for at = 1, 100000 do list[at] = text end
pcall(utf8.char, table.unpack(list))

-- The same, to be packed.
local text, list = (" "):rep(5000000) .. "1", {}
for at = 1, 100000 do list[at] = text end
pcall(string.pack, ("b"):rep(#list), table.unpack(list))

-- A table that is its own `__call`, which moves ever more arguments.
local itself = {}
setmetatable(itself, { __call = itself })
itself()

-- A sort comparator.
table.sort({ 2, 1 }, function() while true do end end)

-- A sort that calls only C.
table.sort(setmetatable({}, { __len = function() return 1 << 30 end, __index = type, __newindex = rawequal }))

-- A sort of long strings.
local text, list = ("a"):rep(5000000), {}
for at = 1, 8000 do list[at] = text end
while true do table.sort(list) end

-- A move of nothing.
table.move({}, 1, 1 << 60, 2)

-- An insertion under a false length.
table.insert(setmetatable({}, { __len = function() return 1 << 60 end }), 1, "x")

-- A removal under a length that is false without a metatable.
local keys = {}
for power = 60, 0, -1 do keys[#keys + 1] = ("[%d] = 1"):format(1 << power) end
table.remove(load("return {" .. table.concat(keys, ",") .. "}")(), 1)

-- A concat of empty strings that only C supplies.
table.concat(setmetatable({}, { __index = table.concat }), "", 1, 1 << 60)

-- An unpack through a long chain of metatables.
local list = {}
for _ = 1, 1990 do list = setmetatable({}, { __index = list }) end
while true do table.unpack(list, 1, 900000) end

-- A result that repeats a large table with nothing left in it.
local hollow = {}
for key = 1, 200000 do hollow[-key] = true end
for key = 1, 200000 do hollow[-key] = nil end
result = {}
for at = 1, 200000 do result[at] = hollow end
