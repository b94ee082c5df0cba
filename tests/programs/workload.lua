-- One round of mixed work, in the language that Lua 5.4 and Luau share. Returns a summary as text.
local round = ...
local seed = 42 + round
local function random(limit)
  seed = (seed * 16807) % 2147483647
  return seed % limit + 1
end

local tasks = {}

function tasks.calls()
  local function fibonacci(n)
    if n < 2 then return n end
    return fibonacci(n - 1) + fibonacci(n - 2)
  end
  local function sum(...)
    local total = 0
    for index = 1, select("#", ...) do total = total + select(index, ...) end
    return total
  end
  local total = fibonacci(25)
  for index = 1, 10000 do
    local function add(value) return value + index end
    total = total + sum(add(1), add(2), index, 4)
  end
  return total
end

function tasks.trees()
  local function build(depth)
    if depth == 0 then return {} end
    return { build(depth - 1), build(depth - 1) }
  end
  local function count(tree)
    return tree[1] and 1 + count(tree[1]) + count(tree[2]) or 1
  end
  local total = 0
  for _ = 1, 12 do total = total + count(build(10)) end
  return total
end

function tasks.orbits()
  local bodies = {}
  for index = 1, 6 do
    bodies[index] = { x = random(100) / 10, y = random(100) / 10, dx = 0, dy = 0, mass = random(50) / 25 }
  end
  for _ = 1, 1500 do
    for _, body in ipairs(bodies) do
      for _, other in ipairs(bodies) do
        local x, y = other.x - body.x, other.y - body.y
        local square = x * x + y * y + 0.5
        local pull = 0.01 * other.mass / (square * math.sqrt(square))
        body.dx, body.dy = body.dx + x * pull, body.dy + y * pull
      end
      body.x, body.y = body.x + body.dx * 0.01, body.y + body.dy * 0.01
    end
  end
  return string.format("%.9f %.9f", bodies[1].x, bodies[6].y)
end

function tasks.sieve()
  local composite, primes = {}, 0
  for n = 1, 120000 do composite[n] = false end
  for n = 2, #composite do
    if not composite[n] then
      primes = primes + 1
      for multiple = n + n, #composite, n do composite[multiple] = true end
    end
  end
  return primes
end

function tasks.text()
  local words = {}
  for index = 1, 8000 do
    words[index] = string.char(96 + random(26), 96 + random(8)) .. string.rep("e", random(3)) .. random(9)
  end
  local text = table.concat(words, " ")
  local counts, distinct = {}, {}
  for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
  for word in pairs(counts) do distinct[#distinct + 1] = word end
  table.sort(distinct)
  local replaced, changes = text:gsub("(%a)(%d)", function(letter, digit) return digit .. letter:upper() end)
  return string.format("%s %d %d %q", distinct[1], counts[distinct[1]], changes, replaced:reverse():sub(1, 40))
end

function tasks.sorting()
  local values = {}
  for index = 1, 8000 do values[index] = random(1000000) end
  table.sort(values, function(left, right) return left > right end)
  for _ = 1, 50 do table.insert(values, random(100), table.remove(values)) end
  return table.concat(values, ",", 1, 120)
end

function tasks.objects()
  local Vector = {}
  Vector.__index = Vector
  Vector.__add = function(left, right) return setmetatable({ x = left.x + right.x, y = left.y + right.y }, Vector) end
  function Vector:size() return math.abs(self.x) + math.abs(self.y) end
  local position, step, total = setmetatable({ x = 0, y = 0 }, Vector), setmetatable({ x = 1, y = -2 }, Vector), 0
  for _ = 1, 25000 do
    position = position + step
    total = total + position:size()
  end
  return total
end

function tasks.control()
  local produce = coroutine.wrap(function()
    for index = 1, 20000 do coroutine.yield(index % 7) end
  end)
  local total = 0
  for _ = 1, 20000 do total = total + produce() end
  for index = 1, 100 do
    local _, problem = pcall(error, { code = index })
    total = total + problem.code
  end
  return total
end

local results = {}
for _, name in ipairs({ "calls", "trees", "orbits", "sieve", "text", "sorting", "objects", "control" }) do
  results[#results + 1] = name .. "=" .. tostring(tasks[name]())
end
return table.concat(results, "\n")
