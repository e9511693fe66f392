api: {listen: ":8090", url: "http://127.0.0.1:8090"}
gateways:
  - url: http://gateway:8081
tokens:
  - {name: alertmanager, file: /run/alerts/token, scopes: ["alerts:write"]}

plans:
  sample:
    steps:
      - {percent: 25, bake: 15s}
    min_requests: 100
    hold: 5s

services:
  web:
    compose: {project: sluice, service: web}
    hosts: ["*"]
    port: 8080
    health_path: /healthz
    plan: sample
    gates: {warmup: 2s}
