apiVersion: 1
providers:
  - {name: sluice, type: file, options: {path: /var/lib/grafana/dashboards}}
