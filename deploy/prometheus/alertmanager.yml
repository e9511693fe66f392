route:
  receiver: people
  routes:
    - matchers: [severity="rollback"]
      receiver: sluice
      # An alert that joins a group waits for group_interval, so each version gets its own.
      group_by: [alertname, service, version, prompt_version]
      group_wait: 0s
      group_interval: 10s
      repeat_interval: 1m

receivers:
  # Add your own paging here. Sluice's notifiers already announce each rollback.
  - name: people

  - name: sluice
    webhook_configs:
      - url: http://127.0.0.1:8090/api/v1/alerts
        send_resolved: false
        http_config:
          authorization:
            # A token with the scope alerts:write and no other.
            credentials_file: /etc/sluice/alerts.token
