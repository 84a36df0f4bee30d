-- What a profile is taken on. It shares no task with the workload.
local function queens(row, size, columns, rising, falling)
  if row > size then return 1 end
  local count = 0
  for column = 1, size do
    if not (columns[column] or rising[row + column] or falling[row - column]) then
      columns[column], rising[row + column], falling[row - column] = true, true, true
      count = count + queens(row + 1, size, columns, rising, falling)
      columns[column], rising[row + column], falling[row - column] = false, false, false
    end
  end
  return count
end
print(queens(1, 9, {}, {}, {}))

local Body = {}
Body.__index = Body
function Body.new(x, v) return setmetatable({ x = x, v = v }, Body) end
function Body:step(dt) return Body.new(self.x + self.v * dt, self.v - math.sin(self.x) * dt) end
local body = Body.new(1.0, 0.0)
for _ = 1, 400000 do body = body:step(0.001) end
print(body.x)

local lines = {}
for i = 1, 40000 do lines[#lines + 1] = ("key" .. i * 31 % 977) .. "=" .. tostring(i // 7) end
local totals = {}
for _, line in ipairs(lines) do
  local key, value = line:match("^(%a+%d+)=(%d+)$")
  totals[key] = (totals[key] or 0) + tonumber(value)
end
local keys = {}
for key in pairs(totals) do keys[#keys + 1] = key:upper() end
table.sort(keys, function(a, b) return a > b end)
print(keys[1], #keys)
