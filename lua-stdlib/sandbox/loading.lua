-- `load` and `require`, which compile text only.
--
-- A call must find each module as if it had just been run. Most modules give the same value every
-- time, so the VM keeps that value, and rolls back what each call writes to it. To learn whether it
-- may, it records a run: which globals the module reads, which modules it requires, and whether it
-- does anything impure. A later call gets the kept value if all of those are as they were.

local _, runtime = ...
local native, nodes, globals = runtime.native, runtime.library("nodes"), runtime.exports.globals
local are_pristine, is_library, version_of = runtime.are_pristine, runtime.library_names, nodes.module_version
local charge = native.charge

local loading = {}

---Stands for a module that has begun to load and not finished.
local UNFINISHED = {}

---A list of names, in which each name is also a key. A list is quicker to walk than a set.
---@alias loading.Names table<integer|string, string|true>

---@class loading.Record
---@field version integer
---@field globals loading.Names Those that it read, with those that its modules read.
---@field modules loading.Names Those that it required, directly or through others.
---@field value? any
---@field bytes? integer

---What the current call's modules gave, by name. The rollback empties it, and the nils keep room in it.
---@type table<string, any>
local loaded = native.share({ one = nil, two = nil, three = nil, four = nil })

---@type table<string, loading.Record>
local kept = {}

---How often each module that isn't kept has been run.
---@type table<string, integer>
local runs = {}

---Whether a kept module's file has changed. Others may hold parts of it, so all are then forgotten.
local has_stale = false

---The record of the innermost module that is loading, if one is being made.
---@type loading.Record?
local recording

---The `_ENV` of all modules that don't name theirs: `globals`, or `recorder` during a recording.
local environment = globals

runtime.after_call(function()
  recording, environment = nil, globals
  if has_stale then
    kept, runs, has_stale = {}, {}, false
    native.forget_kept()
  end
end)

---@param reader fun(): string?
---@return string
local function read_all(reader)
  local pieces = {}
  for piece in reader do
    if piece == "" then
      break
    elseif type(piece) ~= "string" and type(piece) ~= "number" then
      error("reader function must return a string", 0)
    end
    pieces[#pieces + 1] = piece
  end
  return table.concat(pieces)
end

---@param chunk string|fun(): string?
---@param name? string
---@param mode? string
---@param ... table The environment, which may be given as nil.
---@return function?, string?
function loading.load(chunk, name, mode, ...)
  -- No recording would see the globals that the text reads.
  native.mark_impure()
  if type(chunk) == "function" then
    local read, text = pcall(read_all, chunk)
    if not read then
      return nil, text
    end
    chunk, name = text, name or "=(load)"
  elseif type(chunk) ~= "string" and type(chunk) ~= "number" then
    error("bad argument #1 to 'load' (function expected, got " .. type(chunk) .. ")", 2)
  end
  if mode ~= nil and not string.find(mode, "t", 1, true) then
    return nil, "only text chunks can be loaded"
  end
  if select("#", ...) == 0 then
    return native.compile(chunk, name, globals)
  end
  return native.compile(chunk, name, (...))
end

---@param names loading.Names
---@param name string
local function add(names, name)
  if not names[name] then
    names[name], names[#names + 1] = true, name
  end
end

local function forget_after_call()
  has_stale = true
  native.needs_undo()
end

---Keeps every module that is now loading from being kept.
local function give_up_recording()
  native.mark_impure()
  environment = globals
end

local recorder = setmetatable({}, {
  __index = function(_, name)
    if not recording.globals[name] then
      add(recording.globals, name)
      if not are_pristine({ name }) then give_up_recording() end
    end
    return globals[name]
  end,
  __newindex = function(_, name, value)
    give_up_recording()
    globals[name] = value
  end,
})

---Stands in for the file of a module that is a built-in library. Its one upvalue is `environment`.
local function library_chunk(name)
  return environment[name]
end

---Whether these kept modules are what they were when the one that requires them was recorded.
---@param modules loading.Names
---@return boolean
local function are_current(modules)
  for at = 1, #modules do
    local name = modules[at]
    -- A write to anything but the globals and `loaded` may have been to this module.
    if native.count_written() > (native.is_unchanged(loaded, loaded) and 1 or 2) then
      return false
    elseif loaded[name] ~= nil then
      if not rawequal(loaded[name], kept[name].value) then return false end
    elseif select(2, pcall(version_of, name, is_library[name])) ~= kept[name].version then
      forget_after_call()
      return false
    end
  end
  return true
end

---@param modules loading.Names
local function use_kept(modules)
  for at = 1, #modules do
    local name = modules[at]
    if loaded[name] == nil then
      loaded[name] = kept[name].value
      charge(kept[name].bytes)
    end
  end
end

---Runs a module, and keeps it if the run was pure. It returns as `pcall` does.
---@param name string
---@param version integer
---@param chunk function
---@param file? string
---@return boolean, any
local function record_run(name, version, chunk, file)
  -- Strings' methods come from `string`, which the module needn't name.
  local read = { "string", string = true }
  local held = are_pristine(read) and native.measure()
  if not held then
    give_up_recording()
    return pcall(chunk, name, file)
  end
  native.needs_undo()
  local record = { version = version, globals = read, modules = {} }
  local outer, impurities = recording, native.count_impure()
  recording, environment = record, recorder
  local succeeded, value = pcall(chunk, name, file)
  local is_pure = native.count_impure() == impurities
  recording, environment = outer, outer and is_pure and recorder or globals
  record.bytes = is_pure and are_pristine(read) and are_current(record.modules) and native.keep(record, held)
  if record.bytes then
    record.value, kept[name] = value == nil or value, record
  end
  return succeeded, value
end

---@param name string
---@return any
local function run_module(name)
  local version, chunk, file, names_environment = nodes.module(name, is_library[name])
  if not chunk then
    chunk = library_chunk
  elseif not names_environment then
    native.join_environment(chunk, library_chunk)
  end
  -- A recording is slow, so after one that fails, the next comes twice as late.
  local count = (runs[name] or 0) + 1
  runs[name], loaded[name] = count, UNFINISHED
  local succeeded, value
  if not (kept[name] or names_environment) and (recording or count & (count - 1) == 0) then
    succeeded, value = record_run(name, version, chunk, file)
  else
    give_up_recording()
    succeeded, value = pcall(chunk, name, file)
  end
  if not succeeded then
    loaded[name] = nil
    error(value, 0)
  end
  loaded[name] = value == nil or value
end

---Adds a module that has been required to the record of the one that is loading.
---@param name string
local function record_dependency(name)
  local record = kept[name]
  if not (record and rawequal(record.value, loaded[name])) then
    return give_up_recording()
  end
  add(recording.modules, name)
  for _, module in ipairs(record.modules) do
    add(recording.modules, module)
  end
  for _, global in ipairs(record.globals) do
    add(recording.globals, global)
  end
end

---@param name string
---@return any
function loading.require(name)
  local record = kept[name]
  if not record and type(name) ~= "string" then
    error("bad argument #1 to 'require' (string expected, got " .. type(name) .. ")", 2)
  end
  if loaded[name] == nil then
    if record and record.version ~= version_of(name, is_library[name]) then
      record = nil
      forget_after_call()
    end
    local modules = record and record.modules
    if record and are_pristine(record.globals) and (not modules[1] or are_current(modules)) then
      if modules[1] then use_kept(modules) end
      loaded[name] = record.value
      charge(record.bytes)
    else
      run_module(name)
    end
  elseif rawequal(loaded[name], UNFINISHED) then
    runtime.fail("fence_error", "the module `" .. name .. "` requires itself, directly or through others")
  end
  if recording then
    record_dependency(name)
  end
  return loaded[name]
end

return loading
