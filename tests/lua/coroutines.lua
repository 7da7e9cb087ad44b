-- Coroutines, metatables and `load`, which the sandbox wraps.

evaluate("coroutine.resume(coroutine.create(function(...) return coroutine.yield(...) end), 1, nil, 3)")
evaluate("coroutine.resume(coroutine.running())")
evaluate("coroutine.resume(1)")
evaluate("coroutine.close(coroutine.running())")
evaluate("coroutine.close(coroutine.create(print))")
evaluate("coroutine.wrap(function() return coroutine.isyieldable(), select(2, coroutine.running()) end)()")
evaluate("(function(f) f() f() end)(coroutine.wrap(function() end))")
evaluate("(function(f) pcall(f) f() end)(coroutine.wrap(error))")
evaluate("(function(c) coroutine.resume(c) return coroutine.resume(c) end)(coroutine.create(error))")

local closer = setmetatable({}, {
  __close = function()
    observe("closed")
    error("late")
  end,
})
evaluate("coroutine.wrap(function(closer) local _ <close> = closer error('early') end)(...)", closer)
local suspended = coroutine.create(function()
  local _ <close> = closer
  coroutine.yield()
end)
coroutine.resume(suspended)
observe(coroutine.close(suspended))

evaluate("xpcall(error, function(raised) return raised .. '!' end, 'x')")
evaluate("setmetatable(setmetatable({}, {__metatable = 1}), {})")
evaluate("setmetatable({}, 1)")
evaluate("getmetatable()")
evaluate("load(coroutine.wrap(function() coroutine.yield('return ') coroutine.yield('1') end))()")
evaluate("load('x =', '=name')")
