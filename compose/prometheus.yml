global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [rules.yml]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
scrape_configs:
  - {job_name: sluice-gateway, static_configs: [{targets: ["gateway:8081"]}]}
  - {job_name: sluiced, static_configs: [{targets: ["sluiced:8090"]}]}
