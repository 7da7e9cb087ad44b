---@meta
-- For the language server: `str`, which is written in Rust.

---Python's string methods. What is searched for is plain text, never a pattern.
---@class str
str = {}

---The parts between separators. Without one, the words between runs of white space.
---@param text string
---@param separator? string
---@param most? integer The greatest number of splits.
---@return string[]
function str.split(text, separator, most) end

---The lines, without their ends, which may be LF, CRLF or CR.
---@param text string
---@return string[]
function str.splitlines(text) end

---What is before the first separator, the separator, and what is after it.
---@param text string
---@param separator string
---@return string before
---@return string separator Empty if there is none.
---@return string after
function str.partition(text, separator) end

---The items as text, with a separator between them. Python's order, separator first, works too.
---@param items any[]
---@param separator? string
---@return string
---@overload fun(separator: string, items: any[]): string
function str.join(items, separator) end

---The characters from `first` to `last`, which count as in `string.sub`.
---@param text string
---@param first? integer
---@param last? integer
---@return string
function str.slice(text, first, last) end

---The text without white space, or without the given characters, at both ends.
---@param text string
---@param characters? string
---@return string
function str.strip(text, characters) end

---As `strip`, at the start only.
---@param text string
---@param characters? string
---@return string
function str.lstrip(text, characters) end

---As `strip`, at the end only.
---@param text string
---@param characters? string
---@return string
function str.rstrip(text, characters) end

---@param text string
---@param prefix string|string[] One, or a list of which any will do.
---@return boolean
function str.startswith(text, prefix) end

---@param text string
---@param suffix string|string[] One, or a list of which any will do.
---@return boolean
function str.endswith(text, suffix) end

---@param text string
---@param prefix string
---@return string
function str.removeprefix(text, prefix) end

---@param text string
---@param suffix string
---@return string
function str.removesuffix(text, suffix) end

---@param text string
---@param part string
---@return boolean
function str.contains(text, part) end

---How often the part occurs, without overlaps.
---@param text string
---@param part string
---@return integer
function str.count(text, part) end

---@param text string
---@param old string
---@param new string
---@param most? integer The greatest number of replacements.
---@return string
function str.replace(text, old, new, most) end

---The number of characters, where `#` gives the number of bytes.
---@param text string
---@return integer
function str.len(text) end

---The text, filled on the right to a width in characters.
---@param text string
---@param width integer
---@param fill? string
---@return string
function str.ljust(text, width, fill) end

---The text, filled on the left to a width in characters.
---@param text string
---@param width integer
---@param fill? string
---@return string
function str.rjust(text, width, fill) end

---Whether the text is one or more of the digits 0 to 9.
---@param text string
---@return boolean
function str.isdigit(text) end

---@param text string
---@return string
function str.upper(text) end

---@param text string
---@return string
function str.lower(text) end

---The first character in upper case, and the rest in lower case.
---@param text string
---@return string
function str.capitalize(text) end

---Each run of letters capitalized.
---@param text string
---@return string
function str.title(text) end
