---@meta
-- For the language server: what every fence is given, and what it gives back.

---This call's own copy of the node's `config`, with the caller's parameters in it.
---@class Config
---@field [string] any
config = {}

---The key's value, or the default if the key is absent. `config:get(…)` works too.
---@param key string
---@param default? any
---@return any
function config.get(key, default) end

---What the caller gets. Every fence must assign it.
---@type any
result = nil

---JSON's null. Inside a map that came from outside, it reads as `nil`.
---@type lightuserdata
null = nil

---@type {config: Config}
graph = nil

---@class Context
---@field slug string
---@field mode string The rendering level.
---@field caller string? The name of the key that made the request.
---@field message table<string, any> Empty unless an MQTT message started the call.
---@field credentials table<string, any> Empty outside a plan.
---@field target table<string, any> Empty outside a plan.
---@field request {method: string?, path: string?, client: string?, headers: table<string, string>?, query: table<string, string>?, query_all: table<string, string[]>?, cookies: table<string, string>?, form: table<string, string>?, files: table[]?, body: string?, body_base64: string?} Empty outside a webhook or a route.
---@field graph {config: Config}
context = {}

---What `pcall` catches from the runtime's functions. It prints and concatenates as its message.
---@class CallError
---@field kind string Such as `not_found`.
---@field message string
---@field slug string?
---@field line integer?
---@field hint string?

---Marks a table as a map, so that it is `{}` when empty.
---@param entries? table
---@return table
function object(entries) end

---Marks a table as a list, however many gaps it has.
---@param items? table
---@return any[]
function array(items) end
