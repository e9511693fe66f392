route:
  receiver: people
  routes:
    - matchers: [severity="rollback"]
      receiver: sluice
      group_by: [alertname, service, version, prompt_version]
      group_wait: 0s
      group_interval: 10s
      repeat_interval: 1m

receivers:
  - name: people

  - name: sluice
    webhook_configs:
      - url: http://sluiced:8090/api/v1/alerts
        send_resolved: false
        http_config:
          authorization:
            credentials_file: /run/alerts/token
