-- Those of Lua's own functions that need a change, but not a guard in Rust.

---@type Runtime
local runtime = ...
local native = runtime.native

load, require = runtime.deferred("loading", "load"), runtime.deferred("loading", "require")
parallel, print = runtime.deferred("parallel", "run"), native.print

local own_xpcall = xpcall
runtime.exports.xpcall, runtime.exports.tostring = own_xpcall, tostring

---After a stop, Lua would run a message handler with hooks off.
function xpcall(body, handler, ...)
  if type(handler) ~= "function" then
    error("bad argument #2 to 'xpcall' (function expected, got " .. type(handler) .. ")", 2)
  end
  return own_xpcall(body, function(raised)
    if native.is_stopped() then
      return raised
    end
    return handler(raised)
  end, ...)
end

local own_collectgarbage = collectgarbage
local changes_nothing = { collect = true, count = true, step = true, isrunning = true }

---The collector's settings would outlive the call, so a VM in which they change isn't reused.
function collectgarbage(option, ...)
  native.mark_impure()
  if option ~= nil and not changes_nothing[option] then
    native.taint()
  end
  return own_collectgarbage(option, ...)
end

local own_running, own_isyieldable = coroutine.running, coroutine.isyieldable

---To a fence, the coroutine that it runs in is the main one.
function coroutine.running()
  native.mark_impure()
  local running = own_running()
  return running, running == native.root()
end

function coroutine.isyieldable(...)
  native.mark_impure()
  return ((...) or own_running()) ~= native.root() and own_isyieldable(...)
end

-- The runtime's table has an `os.time` only under `moonfence test`, where a suite can set the clock.
if runtime.hosted.os then
  local now, own_time, own_date = runtime.hosted.os.time, os.time, os.date

  function os.time(date)
    return date == nil and now() or own_time(date)
  end

  function os.date(format, time)
    return own_date(format, time or now())
  end
end

local own_randomseed = math.randomseed
own_randomseed(native.entropy(), native.entropy())

local is_seeded = false

function math.randomseed(...)
  is_seeded = true
  native.mark_impure()
  native.needs_undo()
  return own_randomseed(...)
end

runtime.after_call(function()
  if is_seeded then
    is_seeded = false
    own_randomseed(native.entropy(), native.entropy())
  end
end)
