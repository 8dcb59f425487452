# promtool test rules deploy/alerts.test.yaml
# Replica "well" stays just clear of every rule, and "ill" breaks them all from minute 20.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="divisor-game", instance="well"}', values: 1x40 }
      - { series: 'up{job="divisor-game", instance="ill"}', values: 1x20 0x20 }
      - series: grpc_server_handled_total{job="divisor-game", instance="well", grpc_code="OK"}
        values: 0+1000x40
      - series: grpc_server_handled_total{job="divisor-game", instance="well", grpc_code="Internal"}
        values: 0+5x40
      - series: grpc_server_handled_total{job="divisor-game", instance="well", grpc_code="InvalidArgument"}
        values: 0+100x40
      - series: grpc_server_handled_total{job="divisor-game", instance="ill", grpc_code="OK"}
        values: 0+1000x40
      - series: grpc_server_handled_total{job="divisor-game", instance="ill", grpc_code="Internal"}
        values: 0x20 0+50x20
      - { series: 'divisor_game_refused_total{instance="well", limit="request_size"}', values: 0+9x40 }
      - { series: 'divisor_game_refused_total{instance="ill", limit="memory"}', values: 0x20 0+1x20 }
      - series: grpc_server_handling_seconds_bucket{job="divisor-game", instance="ill", grpc_method="Solve", le="1"}
        values: 0+100x20 2090+90x20
      - series: grpc_server_handling_seconds_bucket{job="divisor-game", instance="ill", grpc_method="Solve", le="5"}
        values: 0+100x41
      - series: grpc_server_handling_seconds_bucket{job="divisor-game", instance="ill", grpc_method="Solve", le="+Inf"}
        values: 0+100x41
      - { series: 'divisor_game_tls_expiry_timestamp_seconds{instance="well"}', values: 700000x40 }
      - { series: 'divisor_game_tls_expiry_timestamp_seconds{instance="ill"}', values: 606600x40 }
      - { series: 'divisor_game_tls_handshake_failures_total{instance="well"}', values: 0+5x40 }
      - { series: 'divisor_game_tls_handshake_failures_total{instance="ill"}', values: 0x20 0+60x20 }
      - { series: 'divisor_game_tls_reload_failures_total{instance="well"}', values: 0x40 }
      - { series: 'divisor_game_tls_reload_failures_total{instance="ill"}', values: 0x20 1x20 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 19m, exp_samples: [] }
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="DivisorGameDown", instance="ill"}', value: 1 }
          - { labels: '{alertname="DivisorGameFailing", instance="ill"}', value: 1 }
          - { labels: '{alertname="DivisorGameRefusing", instance="ill"}', value: 1 }
          - { labels: '{alertname="DivisorGameSlow", instance="ill"}', value: 1 }
          - { labels: '{alertname="DivisorGameCertificateExpiring", instance="ill"}', value: 1 }
          - { labels: '{alertname="DivisorGameHandshakesFailing", instance="ill"}', value: 1 }
          - { labels: '{alertname="DivisorGameReloadFailed", instance="ill"}', value: 1 }
  - interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{ labels: '{alertname="DivisorGameDown"}', value: 1 }]
