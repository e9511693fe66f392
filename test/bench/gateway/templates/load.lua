-- Requests go to each host in turn.
local hosts = { {{range .Hosts}}"{{.}}", {{end}} }
local requests, turn = {}, 0

function init()
  local body = {{if .Post}}string.rep("x", {{.Post}}){{else}}nil{{end}}
  for i, host in ipairs(hosts) do
    requests[i] = wrk.format(body and "POST" or "GET", "{{.Path}}", {Host = host, Accept = "*/*", ["User-Agent"] = "wrk"}, body)
  end
{{- if .Browsers}}
  for i, cookie in ipairs({ {{range .Cookies}}"{{.}}", {{end}} }) do
    for route = 0, 49 do
      local headers = {
        Host = hosts[1], Connection = "keep-alive", ["Cache-Control"] = "max-age=0", DNT = "1", Priority = "u=0, i",
        Accept = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
        ["Accept-Encoding"] = "gzip, deflate, br, zstd", ["Accept-Language"] = "en-GB,en;q=0.9",
        ["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
        ["Sec-Ch-Ua"] = '"Chromium";v="140"', ["Sec-Ch-Ua-Mobile"] = "?0", ["Sec-Ch-Ua-Platform"] = '"Linux"', ["Sec-Gpc"] = "1",
        ["Sec-Fetch-Site"] = "same-origin", ["Sec-Fetch-Mode"] = "navigate", ["Sec-Fetch-User"] = "?1", ["Sec-Fetch-Dest"] = "document",
        ["Upgrade-Insecure-Requests"] = "1", Referer = "https://" .. hosts[1] .. "/",
        Cookie = "csrftoken=" .. string.rep("c", 32) .. "; sessionid=" .. string.rep("s", 32) .. "; " .. cookie,
      }
      requests[route * {{len .Cookies}} + i] = wrk.format("GET", string.format("/shop/page%d/%d", route, i), headers)
    end
  end
{{- end}}
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local e = summary.errors
  print(string.format("summary: %d %f %f %d %d", summary.requests, summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1000, e.connect + e.read + e.write + e.timeout, e.status))
end
