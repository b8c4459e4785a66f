# Each scenario asks for all that is firing, so a false alarm fails it too.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy service, with a column that is always often missing
    interval: 1m
    input_series:
      - {series: 'up{job="likewise"}', values: 1x300}
      - {series: 'up{job="other"}', values: 0x300}
      - {series: 'likewise_requests_total{job="likewise",status="200"}', values: 0+100x300}
      - {series: 'likewise_requests_total{job="likewise",status="422"}', values: 0+50x300}
      - {series: 'likewise_request_duration_seconds_bucket{job="likewise",route="/predict",le="0.1"}', values: 0+100x300}
      - {series: 'likewise_request_duration_seconds_bucket{job="likewise",route="/predict",le="+Inf"}', values: 0+100x300}
      - {series: 'likewise_model_load_failures_total{job="likewise"}', values: 1x300}
      - {series: 'likewise_rows_stale{job="likewise"}', values: 0x300}
      - {series: 'likewise_retrain_due{job="likewise"}', values: 0x300}
      - {series: 'likewise_score_fallen{job="likewise"}', values: 0x290 1x5 0x3} # a dip that passes
      - {series: 'likewise_model_info{job="likewise",version="old"}', values: 0x300}
      - {series: 'likewise_model_info{job="likewise",version="new",instance="a"}', values: 1x300}
      - {series: 'likewise_model_info{job="likewise",version="new",instance="b"}', values: 1x300}
      - {series: 'likewise_predictions_total{job="likewise",class="yes"}', values: 0+20x300}
      - {series: 'likewise_predictions_total{job="likewise",class="no"}', values: 0+80x300}
      - {series: 'likewise_unusual_total{job="likewise"}', values: 0+1x300}
      - {series: 'likewise_filled_values_total{job="likewise",column="age"}', values: 0+40x300}
      - {series: 'likewise_unseen_values_total{job="likewise",column="town"}', values: 0+1x300}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5h, exp_samples: []}

  - name: too few cases to judge
    interval: 1m
    input_series:
      - {series: 'likewise_predictions_total{job="likewise",class="yes"}', values: 0+1x300}
      - {series: 'likewise_unusual_total{job="likewise"}', values: 0+1x300}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5h, exp_samples: []}

  - name: a service in trouble
    interval: 1m
    input_series:
      - {series: 'up{job="likewise-churn"}', values: 0x30}
      - {series: 'likewise_requests_total{job="likewise",status="200"}', values: 0+100x30}
      - {series: 'likewise_requests_total{job="likewise",status="503"}', values: 0+2x30}
      - {series: 'likewise_request_duration_seconds_bucket{job="likewise",route="/predict",le="0.1"}', values: 0+95x30}
      - {series: 'likewise_request_duration_seconds_bucket{job="likewise",route="/predict",le="0.25"}', values: 0+100x30}
      - {series: 'likewise_request_duration_seconds_bucket{job="likewise",route="/predict",le="+Inf"}', values: 0+100x30}
      - {series: 'likewise_model_load_failures_total{job="likewise"}', values: 0x10 1x20}
      - {series: 'likewise_rows_stale{job="likewise"}', values: 0x10 1x20}
      - {series: 'likewise_retrain_due{job="likewise"}', values: 1x30}
      - {series: 'likewise_model_info{job="likewise",version="old"}', values: 1x30}
      - {series: 'likewise_model_info{job="likewise",version="new"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="LikewiseDown"}', value: 1}
          - {labels: '{alertname="LikewiseErrors"}', value: 1}
          - {labels: '{alertname="LikewiseSlow"}', value: 1}
          - {labels: '{alertname="LikewiseVersionFailedToLoad"}', value: 1}
          - {labels: '{alertname="LikewiseVersionsDiffer"}', value: 1}
          - {labels: '{alertname="LikewiseRowsStale"}', value: 1}
          - {labels: '{alertname="LikewiseRetrainDue"}', value: 1}

  - name: outcomes get worse after an hour, and recover after two
    interval: 1m
    input_series:
      - {series: 'likewise_score_fallen{job="likewise",instance="a"}', values: 0x60 1x60 0x30}
      - {series: 'likewise_score_fallen{job="likewise",instance="b"}', values: 0x61 1x60 0x29}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 70m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="LikewiseScoreFell"}', value: 1}
      - {expr: ALERTS, eval_time: 130m, exp_samples: []}

  - name: the cases change after four hours
    interval: 1m
    input_series:
      - {series: 'likewise_predictions_total{job="likewise",class="yes"}', values: 0+20x240 4860+60x59}
      - {series: 'likewise_predictions_total{job="likewise",class="no"}', values: 0+80x240 19240+40x59}
      - {series: 'likewise_unusual_total{job="likewise"}', values: 0+1x240 260+20x59}
      - {series: 'likewise_filled_values_total{job="likewise",column="age"}', values: 0+40x300}
      - {series: 'likewise_filled_values_total{job="likewise",column="income"}', values: 0x240 50+50x59}
      - {series: 'likewise_unseen_values_total{job="likewise",column="town"}', values: 0x240 20+20x59}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 4h, exp_samples: []}
      - expr: count by (alertname, class, column) (ALERTS{alertstate="firing"})
        eval_time: 5h
        exp_samples:
          - {labels: '{alertname="LikewiseUnusualCases"}', value: 1}
          - {labels: '{alertname="LikewiseUnseenCategories",column="town"}', value: 1}
          - {labels: '{alertname="LikewiseMoreMissingValues",column="income"}', value: 1}
          - {labels: '{alertname="LikewiseClassShift",class="yes"}', value: 1}
          - {labels: '{alertname="LikewiseClassShift",class="no"}', value: 1}
