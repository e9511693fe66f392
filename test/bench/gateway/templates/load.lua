-- Requests go to each host in turn.
local hosts = { {{range .Hosts}}"{{.}}", {{end}} }
local requests, turn = {}, 0

function init()
  local body = {{if .Post}}string.rep("x", {{.Post}}){{else}}nil{{end}}
  for i, host in ipairs(hosts) do
    requests[i] = wrk.format(body and "POST" or "GET", "{{.Path}}", {Host = host, Accept = "*/*", ["User-Agent"] = "wrk"}, body)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local e = summary.errors
  print(string.format("summary: %d %f %f %d", summary.requests, summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1000, e.connect + e.read + e.write + e.status + e.timeout))
end
