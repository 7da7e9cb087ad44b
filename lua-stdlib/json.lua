local native = ...

---@class json.Options
---@field big_integers? "string" Reads an integer beyond 64 bits as its digits, which is else an error.

---@class json
local json = {}

---Writes a value as compact JSON, by the rules for a result: keys come sorted.
---@type fun(value: any): string
json.encode = native.encode

---Reads JSON. Encoding the value again gives the same data, empty maps and nulls included.
---@type fun(text: string, options?: json.Options): any
json.decode = native.decode

return json
