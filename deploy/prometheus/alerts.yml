# Series are summed by job, so scrape each model's replicas as one job whose name starts with "likewise".
groups:
  - name: likewise-service
    rules:
      - alert: LikewiseDown
        expr: up{job=~"likewise.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: LikewiseErrors
        expr: |
          sum by (job) (rate(likewise_requests_total{status=~"5.."}[5m]))
            / sum by (job) (rate(likewise_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail or are turned away."

      - alert: LikewiseSlow
        expr: |
          histogram_quantile(0.99,
            sum by (job, le) (rate(likewise_request_duration_seconds_bucket{route="/predict"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 1% of /predict requests take over 100 ms."

      - alert: LikewiseVersionFailedToLoad
        expr: sum by (job) (increase(likewise_model_load_failures_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A version failed to load. The old one serves on, but a restart would fail."

      - alert: LikewiseVersionsDiffer
        expr: count by (job) (count by (job, version) (likewise_model_info == 1)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} versions are in service at once."

      - alert: LikewiseRowsStale
        expr: likewise_rows_stale == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read row changes. It predicts on, but a restart would fail."

      - alert: LikewiseRetrainDue
        expr: max by (job) (likewise_retrain_due) == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Many rows have changed since the distance was learnt. Run `likewise retrain`."

      # Only with --log-decisions, once outcomes are recorded.
      - alert: LikewiseScoreFell
        expr: max by (job) (likewise_score_fallen) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The latest outcomes are clearly worse than the held-out rows. See `likewise monitor`."

  # A share is judged only on 200 cases or more, so that chance alone seldom fires an alert.
  - name: likewise-drift
    rules:
      - record: job:likewise_cases:hour
        expr: sum by (job) (increase(likewise_predictions_total[1h])) >= 200

      - record: job:likewise_cases:week_before
        expr: sum by (job) (increase(likewise_predictions_total[7d] offset 1h)) >= 200

      - alert: LikewiseUnusualCases
        expr: sum by (job) (increase(likewise_unusual_total[1h])) / job:likewise_cases:hour > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of cases are far from the training rows; 1% is normal."

      - alert: LikewiseUnseenCategories
        expr: |
          sum by (job, column) (increase(likewise_unseen_values_total[1h]))
            / on (job) group_left job:likewise_cases:hour > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.column }} values were never seen in training."

      - alert: LikewiseMoreMissingValues
        expr: |
          sum by (job, column) (increase(likewise_filled_values_total[1h]))
            / on (job) group_left job:likewise_cases:hour
          - sum by (job, column) (increase(likewise_filled_values_total[7d] offset 1h))
            / on (job) group_left job:likewise_cases:week_before
          > 0.15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.column }} is missing more often than in the week before."

      - alert: LikewiseClassShift
        expr: |
          abs(
            sum by (job, class) (increase(likewise_predictions_total[1h]))
              / on (job) group_left job:likewise_cases:hour
            - sum by (job, class) (increase(likewise_predictions_total[7d] offset 1h))
              / on (job) group_left job:likewise_cases:week_before
          ) > 0.15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The share of class {{ $labels.class }} differs from the week before."
