-- What a parcel service has to work out. It is of the size that a shared module grows to, and runs in LuaJIT too.

---@class Box
---@field length integer In centimetres, like the other two
---@field width integer
---@field height integer

local postage = {}

local ZONES = {
  home = { base = 390, per_step = 45, days = 1 },
  islands = { base = 640, per_step = 70, days = 3 },
  europe = { base = 980, per_step = 130, days = 4 },
  world = { base = 1850, per_step = 310, days = 9 },
}
local STEP_GRAMS, MOST_GRAMS, MOST_GIRTH = 250, 31500, 300
local CHECK_WEIGHTS = { 8, 6, 4, 2, 3, 5, 9, 7 }

---@param name string
---@return { base: integer, per_step: integer, days: integer }
function postage.zone(name)
  return ZONES[name] or error("there is no zone called " .. name)
end

---@param grams integer
---@return integer
function postage.steps(grams)
  return math.ceil(grams / STEP_GRAMS)
end

---@param cents integer
---@return integer
function postage.tax(cents)
  return math.floor(cents * 19 / 100)
end

---@param grams integer
---@param zone_name string
---@return { cents: integer, tax: integer, days: integer }
function postage.quote(grams, zone_name)
  local zone = postage.zone(zone_name)
  local cents = zone.base + zone.per_step * postage.steps(grams)
  return { cents = cents, tax = postage.tax(cents), days = zone.days }
end

---@param box Box
---@return integer
function postage.volume(box)
  return box.length * box.width * box.height
end

---@param box Box
---@return integer
function postage.girth(box)
  local sides = { box.length, box.width, box.height }
  table.sort(sides)
  return 2 * (sides[1] + sides[2]) + sides[3]
end

---@param box Box
---@param grams integer
---@return integer
function postage.billed_grams(box, grams)
  return math.max(grams, math.ceil(postage.volume(box) / 5))
end

---@param box Box
---@param grams integer
---@return string?
function postage.refusal(box, grams)
  if grams > MOST_GRAMS then
    return "too heavy"
  elseif postage.girth(box) > MOST_GIRTH then
    return "too large"
  end
end

---@param box Box
---@return boolean
function postage.fits_letterbox(box)
  return box.height <= 3 and box.width <= 25 and box.length <= 35
end

---@param worth integer
---@return integer
function postage.insurance(worth)
  if worth <= 5000 then
    return 0
  end
  return 150 + math.ceil((worth - 5000) / 100)
end

---@param worth integer
---@param zone_name string
---@return boolean
function postage.needs_customs(worth, zone_name)
  return zone_name == "world" or (zone_name == "islands" and worth > 4500)
end

---@param cents integer
---@param parcels_a_month integer
---@return integer
function postage.discounted(cents, parcels_a_month)
  local percent = math.min(25, 5 * math.floor(parcels_a_month / 100))
  return cents - math.floor(cents * percent / 100)
end

---@param cents integer
---@param diesel_cents integer
---@return integer
function postage.fuel_surcharge(cents, diesel_cents)
  return math.floor(cents * math.max(0, diesel_cents - 140) / 1000)
end

---@param days_held integer
---@return integer
function postage.storage_fee(days_held)
  return 80 * math.max(0, days_held - 7)
end

---@param weekday integer Monday is 0
---@param zone_name string
---@return integer
function postage.arrival_weekday(weekday, zone_name)
  return (math.min(weekday, 4) + postage.zone(zone_name).days) % 5
end

---@param serial string Eight digits
---@return integer
function postage.check_digit(serial)
  local sum = 0
  for place, weight in ipairs(CHECK_WEIGHTS) do
    sum = sum + weight * tonumber(serial:sub(place, place))
  end
  local digit = 11 - sum % 11
  return digit == 11 and 5 or digit % 10
end

---@param number integer
---@return string
function postage.code(number)
  local serial = ("%08d"):format(number)
  return "PX" .. serial .. postage.check_digit(serial)
end

---@param code string
---@return boolean
function postage.is_code(code)
  local serial, digit = code:match("^PX(%d%d%d%d%d%d%d%d)(%d)$")
  return serial ~= nil and postage.check_digit(serial) == tonumber(digit)
end

---@param text string
---@return string
function postage.postcode(text)
  return (text:upper():gsub("[^%w]", ""))
end

---@param to { name: string, street: string, postcode: string, town: string }
---@return string
function postage.label(to)
  local place = postage.postcode(to.postcode) .. " " .. to.town:upper()
  return table.concat({ to.name, to.street, place }, "\n")
end

---@param cents integer
---@return string
function postage.price_text(cents)
  return ("%d.%02d"):format(math.floor(cents / 100), cents % 100)
end

---@param grams integer
---@return string
function postage.weight_text(grams)
  if grams < 1000 then
    return grams .. " g"
  end
  return ("%.1f kg"):format(grams / 1000)
end

---@param weights integer[]
---@param sack_grams integer
---@return integer
function postage.sacks(weights, sack_grams)
  local sacks, room = 0, 0
  for _, grams in ipairs(weights) do
    if grams > room then
      sacks, room = sacks + 1, sack_grams
    end
    room = room - grams
  end
  return sacks
end

---@param weights integer[]
---@param zone_name string
---@return integer
function postage.invoice(weights, zone_name)
  local total = 0
  for _, grams in ipairs(weights) do
    local quote = postage.quote(grams, zone_name)
    total = total + quote.cents + quote.tax
  end
  return total
end

return postage
