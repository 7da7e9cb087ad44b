local native, runtime = ...
local raw_setmetatable = runtime.native.originals.setmetatable
local decode = json.decode

---@class http.Options
---@field query? table<string, any>|string Added to the URL. A list repeats its key.
---@field headers? table<string, string|number|string[]>
---@field json? any Sent as JSON.
---@field body? string|table A string is sent as it is, and a table as JSON.
---@field timeout? number Seconds for the whole request. Its error can be caught.

---@class http.Reply
---@field status integer
---@field ok boolean Whether the status is below 400.
---@field headers table<string, string> Listed in lower case, and found in any.
---@field text string The body, turned into UTF-8 if it is in UTF-16 or Latin-1.
---@field body string The body's exact bytes.
---@field json fun(): any

---@alias http.Method fun(url: string, options?: http.Options): http.Reply

local any_case = { __metatable = "headers" }

function any_case.__index(headers, name)
  return type(name) == "string" and rawget(headers, name:lower()) or nil
end

---`body` and `json` stand outside the table, so that a reply can be part of a result.
---@param data http.Reply
---@param headers table<string, string>
---@param body string
---@return http.Reply
local function reply(data, headers, body)
  local text = data.text
  raw_setmetatable(headers, any_case)
  return raw_setmetatable(data, { __index = { body = body, json = function() return decode(text) end } })
end

---@param name string
---@return http.Method
local function method(name)
  return function(url, options)
    local body = type(options) == "table" and options.json == nil and options.body
    if type(body) == "string" then
      return reply(native[name](url, dict.omit(options, { "body" }), body))
    end
    return reply(native[name](url, options))
  end
end

---Requests that follow redirects. Only a failure to get a reply is an error: look at `ok`.
---@class http
local http = {
  get = method("get"),
  head = method("head"),
  post = method("post"),
  put = method("put"),
  patch = method("patch"),
  delete = method("delete"),
}

return http
