# Rollback rules for the gateway's series and for an app's own llm_requests_total. For another
# counter, change the recording rules with source: app. Each alert keeps service and version or
# prompt_version, which is how Sluice tells this canary from an earlier one.
groups:
  - name: sluice-statistical
    rules:
      - record: arm:requests:increase5m
        labels: {source: gateway}
        expr: sum by (service, variant, version) (increase(sluice_responses_total[5m]))
      - record: arm:errors:increase5m
        labels: {source: gateway}
        expr: sum by (service, variant, version) (increase(sluice_request_errors_total[5m]))
      - record: arm:requests:increase5m
        labels: {source: app}
        expr: sum by (service, variant, prompt_version) (increase(llm_requests_total[5m]))
      - record: arm:errors:increase5m
        labels: {source: app}
        expr: sum by (service, variant, prompt_version) (increase(llm_requests_total{outcome!="ok"}[5m]))

      # A baseline that has never failed may have no error series, and must still compare as 0.
      - record: baseline:errors:ratio5m
        expr: |
          sum by (service, source) (arm:errors:increase5m{variant="baseline"} or 0 * arm:requests:increase5m{variant="baseline"})
            / (sum by (service, source) (arm:requests:increase5m{variant="baseline"}) > 0)

      - alert: CanaryErrorRateHigh
        # Twice a rate of 0 is passed by one error, hence the floor of ten.
        expr: |
          (arm:errors:increase5m{variant="canary"} >= 10) / (arm:requests:increase5m{variant="canary"} > 300)
            > on (service, source) group_left 2 * baseline:errors:ratio5m
        for: 10m
        labels: {severity: rollback}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the canary's requests fail, over twice the baseline's rate"

  - name: sluice-instant
    rules:
      # increase() would miss a series that starts above 0, and round two events up towards three.
      # A difference does neither. A new or reset counter counts whole.
      - record: arm:outcomes:count1m
        labels: {source: gateway}
        expr: |
          sum by (service, variant, version, outcome) (
            sluice_outcomes_total - sluice_outcomes_total offset 1m >= 0 or sluice_outcomes_total)
      - record: arm:outcomes:count1m
        labels: {source: app}
        expr: |
          sum by (service, variant, prompt_version, outcome) (
            llm_requests_total - llm_requests_total offset 1m >= 0 or llm_requests_total)

      - alert: CanaryHardFailure
        # An outcome that the baseline shows too is the statistical tier's to judge.
        expr: |
          (
            arm:outcomes:count1m{variant="canary", outcome="render_error"} >= 1
              or arm:outcomes:count1m{variant="canary", outcome="http_400"} >= 3
          ) unless on (service, source, outcome) max_over_time(arm:outcomes:count1m{variant="baseline"}[1h]) > 0
        labels: {severity: rollback}
        annotations:
          summary: "the canary reported {{ $labels.outcome }} ({{ $value }} in the last minute), and the baseline never did"
