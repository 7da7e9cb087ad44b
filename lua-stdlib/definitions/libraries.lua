---@meta
-- For the language server: the libraries as globals, and those that are written in Rust.

---@type json
json = nil

---@type yaml
yaml = nil

---@type http
http = nil

---@type str
str = nil

---@type list
list = nil

---@type dict
dict = nil

---@type tabular
tabular = nil

---@type suite
suite = nil

crypto = {}

---@param text string
---@return string hex
function crypto.sha256(text) end

---@param hash "sha1"|"sha256"|"sha384"|"sha512"
---@param key string
---@param text string
---@return string hex
function crypto.hmac(hash, key, text) end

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

---Waits, while other calls run.
---@param seconds number
function time.sleep(seconds) end

fs = {}

---The bytes of a file under a path named by `--allow-read`.
---@param path string
---@return string
function fs.read(path) end

---The sorted names in a folder under a path named by `--allow-read`.
---@param path string
---@return string[]
function fs.list(path) end

env = {}

---A variable named by `--allow-env`, or the default if it isn't set.
---@param name string
---@param default? any
---@return string?
function env.get(name, default) end

mqtt = {}

---Sends a string as it is and anything else as JSON, and returns once the broker has it.
---@param topic string
---@param payload any
---@param options? { qos?: 0|1, retain?: boolean }
function mqtt.publish(topic, payload, options) end

runs = {}

---Queues a call of a node, and returns once that is on disk. It needs an explicit call.
---@param target string
---@param params? table
---@param options? { delay?: number }
---@return string id
function runs.start(target, params, options) end

---A run, or nil if none has this id any more.
---@param id string
---@return table?
function runs.get(id) end

---Counts a failure of the key, or without a problem a success, under the node's `alert`.
---@param key string
---@param problem? string
function runs.alert(key, problem) end

state = {}

---@param key string
---@return any
function state.get(key) end

---Keeps a value for every call in this process to see.
---@param key string
---@param value any
---@param seconds? number How long it is kept.
function state.set(key, value, seconds) end

---Adds to a number atomically, a missing one being 0.
---@param key string
---@param by? number 1 by default.
---@param seconds? number How long it is kept, if it has no expiry yet.
---@return number sum
function state.incr(key, by, seconds) end

db = {}

---@param key string
---@return any
function db.get(key) end

---Keeps a value on disk. A null removes the key.
---@param key string
---@param value any
---@param seconds? number How long it is kept.
function db.set(key, value, seconds) end

---Adds to a number atomically, a missing one being 0.
---@param key string
---@param by? number 1 by default.
---@param seconds? number How long it is kept, unless it has an expiry already.
---@return number sum
function db.incr(key, by, seconds) end

---The keys that start so, sorted.
---@param prefix? string
---@return string[]
function db.keys(prefix) end

---Adds a point to a series.
---@param name string
---@param number number
---@param options? { time?: Datetime|string|number, keep?: string|number }
function db.record(name, number, options) end

---@class SeriesOptions
---@field since? Datetime|string|number A time, which is included, or a duration back from now.
---@field before? Datetime|string|number
---@field last? integer
---@field every? string|number
---@field reduce? "mean"|"min"|"max"|"sum"|"count"|"last"

---Points of `time` and `value`, oldest first. Several names give rows with a key for each.
---@param name string|string[]
---@param options? SeriesOptions
---@return table[]
function db.series(name, options) end

---Runs statements as one transaction, and gives the last one's rows, or `{ changed = N }`.
---@param text string
---@param params? table A list for `?`, or a map for `:name`.
---@return table
function db.sql(text, params) end

---Applies the steps that it hasn't yet applied under this name.
---@param name string
---@param steps string[]
function db.migrate(name, steps) end
