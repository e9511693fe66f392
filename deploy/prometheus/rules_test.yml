# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 15s

tests:
  - name: a failing canary fires after ten minutes, with its version
    interval: 15s
    input_series:
      - {series: 'sluice_responses_total{service="shop",variant="canary",version="v2",code="2xx"}', values: 0+100x80}
      - {series: 'sluice_request_errors_total{service="shop",variant="canary",version="v2"}', values: 0+5x80}
      - {series: 'sluice_responses_total{service="shop",variant="baseline",version="v1",code="2xx"}', values: 0+900x80}
      - {series: 'sluice_request_errors_total{service="shop",variant="baseline",version="v1"}', values: 0+9x80}
    alert_rule_test:
      - {eval_time: 9m, alertname: CanaryErrorRateHigh}
      - eval_time: 12m
        alertname: CanaryErrorRateHigh
        exp_alerts:
          - exp_labels: {severity: rollback, source: gateway, service: shop, variant: canary, version: v2}
            exp_annotations: {summary: "5% of the canary's requests fail, over twice the baseline's rate"}

  - name: a baseline with no error series still compares
    interval: 15s
    input_series:
      - {series: 'llm_requests_total{service="chat",variant="canary",prompt_version="v7",outcome="ok"}', values: 0+90x80}
      - {series: 'llm_requests_total{service="chat",variant="canary",prompt_version="v7",outcome="error"}', values: 0+10x80}
      - {series: 'llm_requests_total{service="chat",variant="baseline",prompt_version="v6",outcome="ok"}', values: 0+900x80}
    alert_rule_test:
      - eval_time: 12m
        alertname: CanaryErrorRateHigh
        exp_alerts:
          - exp_labels: {severity: rollback, source: app, service: chat, variant: canary, prompt_version: v7}
            exp_annotations: {summary: "10% of the canary's requests fail, over twice the baseline's rate"}

  - name: a shared outage, a thin sample, a few errors and an idle baseline stay quiet
    interval: 15s
    input_series:
      - {series: 'llm_requests_total{service="outage",variant="canary",outcome="ok"}', values: 0+70x80}
      - {series: 'llm_requests_total{service="outage",variant="canary",outcome="error"}', values: 0+30x80}
      - {series: 'llm_requests_total{service="outage",variant="baseline",outcome="ok"}', values: 0+630x80}
      - {series: 'llm_requests_total{service="outage",variant="baseline",outcome="error"}', values: 0+270x80}
      - {series: 'llm_requests_total{service="thin",variant="canary",outcome="ok"}', values: 0+5x80}
      - {series: 'llm_requests_total{service="thin",variant="canary",outcome="error"}', values: 0+5x80}
      - {series: 'llm_requests_total{service="thin",variant="baseline",outcome="ok"}', values: 0+900x80}
      - {series: 'llm_requests_total{service="few",variant="canary",outcome="ok"}', values: 0+1000x80}
      - {series: 'llm_requests_total{service="few",variant="canary",outcome="error"}', values: 0+0.1x80}
      - {series: 'llm_requests_total{service="few",variant="baseline",outcome="ok"}', values: 0+9000x80}
      - {series: 'llm_requests_total{service="alone",variant="canary",outcome="error"}', values: 0+100x80}
      - {series: 'llm_requests_total{service="alone",variant="baseline",outcome="ok"}', values: 500+0x80}
    alert_rule_test:
      - {eval_time: 19m, alertname: CanaryErrorRateHigh}

  - name: one render error fires at once, even as a series' first value, and then resolves
    interval: 15s
    input_series:
      - {series: 'llm_requests_total{service="chat",variant="canary",prompt_version="v7",outcome="render_error"}', values: _x8 1+0x20}
    alert_rule_test:
      - {eval_time: 1m45s, alertname: CanaryHardFailure}
      - eval_time: 2m
        alertname: CanaryHardFailure
        exp_alerts:
          - exp_labels: {severity: rollback, source: app, service: chat, variant: canary, prompt_version: v7, outcome: render_error}
            exp_annotations: {summary: "the canary reported render_error (1 in the last minute), and the baseline never did"}
      - {eval_time: 3m30s, alertname: CanaryHardFailure}

  - name: http_400 takes three in a minute
    interval: 15s
    input_series:
      - {series: 'sluice_outcomes_total{service="chat",variant="canary",version="v2",outcome="http_400"}', values: 0+0x7 1 2+0x10 3 4 5+0x5}
    alert_rule_test:
      - {eval_time: 2m30s, alertname: CanaryHardFailure}
      - eval_time: 5m30s
        alertname: CanaryHardFailure
        exp_alerts:
          - exp_labels: {severity: rollback, source: gateway, service: chat, variant: canary, version: v2, outcome: http_400}
            exp_annotations: {summary: "the canary reported http_400 (3 in the last minute), and the baseline never did"}

  - name: an outcome that the baseline has shown is not instant
    interval: 15s
    input_series:
      - {series: 'sluice_outcomes_total{service="chat",variant="baseline",version="v1",outcome="render_error"}', values: 0 1+0x60}
      - {series: 'sluice_outcomes_total{service="chat",variant="canary",version="v2",outcome="render_error"}', values: 0+0x39 1+0x20}
    alert_rule_test:
      - {eval_time: 10m15s, alertname: CanaryHardFailure}
