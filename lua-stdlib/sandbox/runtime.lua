-- The first of the files that run once in each VM. It makes `runtime`, which the others and the
-- libraries are given.

---What `sandbox.rs` and `sharing.rs` supply.
---@class Native
---@field assigner fun(assign: function): function Wraps the globals' `__newindex`, and handles `result` itself.
---@field charge fun(bytes: integer) Counts a kept module against the call's memory limit.
---@field compile fun(text: string, name: string?, env: any): function?, string?
---@field config fun(): table The current call's `config`.
---@field copy fun(source: table): table
---@field count_impure fun(): integer See `build/patches/21-impurity.patch`.
---@field count_written fun(): integer How many shared objects the call has written to.
---@field entropy fun(): integer
---@field expect_nil fun() For a fence that is given nil for a null, so that `result = nil` passes the null on.
---@field first_use fun(bit: integer): boolean True once in each call, for the library with this bit.
---@field forget_kept fun() Stops counting any memory as that of kept modules.
---@field hosted {library: string, name: string, call: function}[] The table in `src/runtime/functions/`.
---@field is_stopped fun(): boolean
---@field is_unchanged fun(value: any, shared: table): boolean Whether the value is that table, and the call hasn't written to it.
---@field join_environment fun(chunk: function, holder: function) Makes the holder's first upvalue the chunk's `_ENV`.
---@field keep fun(first: table, held: integer): integer? Shares all that is newer than `first`, if it can, and gives its bytes.
---@field library fun(name: string): table?, function? A library's Rust functions and Lua file.
---@field library_names table<string, true>
---@field mark_impure fun() Keeps a module that is loading from being kept.
---@field measure fun(): integer? The bytes that `keep` is to leave out, unless there are too many to collect.
---@field needs_undo fun() Has `undo` called when the call ends.
---@field null lightuserdata
---@field originals table<string, function> Lua's own functions, where a guard stands in for one.
---@field print fun(...)
---@field root fun(): thread The coroutine in which fences run.
---@field set_datetime_metatable fun(metatable: table) For the datetimes that are made from now on.
---@field shapes table<string, lightuserdata> The first item of a hidden metatable: see `vm/stack/shape.rs`.
---@field share fun(...: table): table Has what each call writes to these rolled back. Gives the first.
---@field taint fun() Has the VM destroyed when the call ends.
---@field step fun(thread: thread, wait_id: integer?): string, any See `library/parallel.rs`.
local native = ...

---@class Runtime
---@field exports table<string, any> What Rust keeps in its slots: see `EXPORTS` in `sandbox.rs`.
local runtime = { native = native, exports = {} }

local libraries = {
  coroutine = coroutine,
  math = math,
  os = { clock = os.clock, date = os.date, time = os.time },
  string = string,
  table = table,
  utf8 = utf8,
}

local is_global = native.library_names
runtime.library_names = is_global
for name in pairs(libraries) do
  is_global[name] = true
end

---The functions of the runtime's table, by library. Those under "" are globals themselves.
---@type table<string, table<string, function>>
local hosted = {}
runtime.hosted = hosted
for _, entry in ipairs(native.hosted) do
  hosted[entry.library] = hosted[entry.library] or {}
  hosted[entry.library][entry.name] = entry.call
  is_global[entry.library] = entry.library:find("^[%w_]+$") and true
end
native.hosted = nil

---A library as its file returned it. It must not be handed to a fence.
---@param name string
---@return table
function runtime.library(name)
  if not libraries[name] then
    local functions, file = native.library(name)
    functions = functions or {}
    for member, call in pairs(hosted[name] or {}) do
      functions[member] = call
    end
    libraries[name] = file and file(functions, runtime) or functions
  end
  return libraries[name]
end

---A function of a library that is not loaded until the function is called.
---@param library string
---@param name string
---@return function
function runtime.deferred(library, name)
  return function(...)
    return (libraries[library] or runtime.library(library))[name](...)
  end
end

---Raises an error that has a kind, such as "bad_request".
---@type fun(kind: string, message: string)
runtime.fail = runtime.library("nodes").fail

-- No fence reaches these globals, which the libraries share.
setmetatable(_G, {
  __index = function(_, name)
    return is_global[name] and runtime.library(name) or nil
  end,
})
dofile, loadfile, os = nil, nil, libraries.os

local cleanups = {}

---Has a function called after the rollback of each call that used `native.needs_undo`.
---@param cleanup fun()
function runtime.after_call(cleanup)
  cleanups[#cleanups + 1] = cleanup
end

function runtime.exports.undo()
  for at = 1, #cleanups do
    cleanups[at]()
  end
end

return runtime
