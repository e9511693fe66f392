global:
  # At the default of a minute, an instant rule would take two to fire.
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: sluice-gateway
    static_configs:
      - targets: ["127.0.0.1:8081"]

  - job_name: sluiced
    static_configs:
      - targets: ["127.0.0.1:8090"]

  # Optional: the app's own metrics. Label its container metrics.service=NAME, with the name that
  # Sluice knows it by. A canary inherits the label, so it is found too.
  - job_name: apps
    docker_sd_configs:
      - host: unix:///var/run/docker.sock
        refresh_interval: 5s
        port: 8080 # for a container that exposes none
        filters:
          - {name: label, values: [metrics.service]}
    relabel_configs:
      - {source_labels: [__meta_docker_container_label_metrics_service], target_label: service}
      # Docker gives one target for each port and network. Keep one, or everything counts twice.
      - {source_labels: [__address__], regex: ".*:8080", action: keep}
      # - {source_labels: [__meta_docker_network_name], regex: shop_default, action: keep}
