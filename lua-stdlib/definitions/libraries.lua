---@meta
-- For the language server: the libraries as globals, and those that are written in Rust.

---@type json
json = nil

---@type yaml
yaml = nil

---@type http
http = nil

---@type list
list = nil

---@type dict
dict = nil

---@type tabular
tabular = nil

---@type suite
suite = nil

---Rounds as Python does: a tie goes to the even neighbour. Without digits, it gives an integer.
---@param number number
---@param digits? integer After the point, or before it if negative.
---@return number
function math.round(number, digits) end

crypto = {}

---@alias crypto.Encoding "hex"|"base64"|"base64url"|"bytes"

---@param text string
---@param encoding? crypto.Encoding By default `hex`.
---@return string
function crypto.sha256(text, encoding) end

---@param hash "sha1"|"sha256"|"sha384"|"sha512"
---@param key string
---@param text string
---@param encoding? crypto.Encoding By default `hex`.
---@return string
function crypto.hmac(hash, key, text, encoding) end

---Compares in a time that doesn't tell where the strings differ. `nil` equals nothing.
---@param left string?
---@param right string?
---@return boolean
function crypto.equal(left, right) end

---@param count integer How many secure random bytes.
---@return string hex
function crypto.random(count) end

---@return string uuid Of version 4.
function crypto.uuid() end

csv = {}

---@class csv.Options
---@field separator? string
---@field columns? string[]
---@field headers? boolean With `false`, the first row is data.
---@field encoding? string For `decode`, such as "windows-1252".

---@param text string
---@param options? csv.Options
---@return table<string|integer, string>[]
function csv.decode(text, options) end

---@param rows table[]|tabular.Table
---@param options? csv.Options
---@return string
function csv.encode(rows, options) end

xml = {}

---@param text string
---@param options? {lists: string[]} The elements that are lists even when there is one.
---@return table
function xml.decode(text, options) end

regex = {}

---@class regex.Match
---@field text string
---@field groups string[] `null` for one that took no part.
---@field named table<string, string>

---@param text string
---@param pattern string
---@return regex.Match?
function regex.match(text, pattern) end

---@param text string
---@param pattern string
---@return regex.Match[]
function regex.find_all(text, pattern) end

---@param text string
---@param pattern string
---@param with string `$1` and `${name}` are groups, and `$$` is a dollar.
---@return string
function regex.replace(text, pattern, with) end

---@param text string
---@param pattern string
---@return string[]
function regex.split(text, pattern) end

---Runs functions so that their waits overlap.
---@generic K
---@param functions table<K, fun(): any>
---@return table<K, any>
function parallel(functions) end

base64 = {}

---@param bytes string
---@return string
function base64.encode(bytes) end

---Reads the standard or the URL-safe alphabet, with or without padding and line breaks.
---@param text string
---@return string bytes
function base64.decode(text) end

url = {}

---Percent-encodes a string, or writes a map as a query string.
---@param value string|table<string, any>
---@return string
function url.encode(value) end

---Undoes percent-encoding, and reads `+` as a space.
---@param text string
---@return string
function url.decode(text) end

time = {}

---@param zone? string An IANA name; UTC by default.
---@return Datetime
function time.now(zone) end

---Reads ISO 8601, an HTTP or mail date, or a number of seconds since 1970.
---@param value string|number|Datetime
---@param pattern? string As for `strptime`.
---@param zone? string An IANA name.
---@return Datetime
function time.parse(value, pattern, zone) end

---A datetime, ISO 8601 text, or seconds since 1970.
---@alias Time Datetime|string|number

---@alias JwtAlgorithm "HS256"|"RS256"|"ES256"|"EdDSA"

---@class Mail
---@field to string|string[]
---@field subject string
---@field text? string
---@field html? string
---@field from? string
---@field attachments? { name: string, content?: string, content_base64?: string, type?: string }[]

---@class SeriesOptions
---@field since? Time A time, which is included, or a duration back from now.
---@field before? Time
---@field last? integer
---@field every? string|number
---@field reduce? "mean"|"min"|"max"|"sum"|"count"|"first"|"last"|"increase"
---@field zone? string
