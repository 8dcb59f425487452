# Prometheus rules. They expect the scrape job to be called divisor-game.
groups:
  - name: divisor-game
    rules:
      - alert: DivisorGameDown
        expr: up{job="divisor-game"} == 0 or absent(up{job="divisor-game"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A replica cannot be scraped, or there is none.
      - alert: DivisorGameFailing
        # Callers' mistakes and deadlines are left out, and so is a shutdown's Unavailable.
        expr: >
          sum by (instance) (rate(grpc_server_handled_total{job="divisor-game", grpc_code=~"Internal|Unknown"}[5m]))
          / sum by (instance) (rate(grpc_server_handled_total{job="divisor-game"}[5m])) > 0.01
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of calls fail in the server, or cannot be decoded.
      - alert: DivisorGameRefusing
        expr: rate(divisor_game_refused_total{limit!="request_size"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The limit on {{ $labels.limit }} is being reached; raise it, or add a replica.
      - alert: DivisorGameSlow
        expr: >
          histogram_quantile(0.99, sum by (instance, le)
          (rate(grpc_server_handling_seconds_bucket{job="divisor-game", grpc_method="Solve"}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of Solve calls take more than a second.
      - alert: DivisorGameCertificateExpiring
        # Lower this for certificates that are renewed later than a week before their end.
        expr: divisor_game_tls_expiry_timestamp_seconds - time() < 7 * 86400
        labels: { severity: warning }
        annotations:
          summary: The certificate in use ends within a week.
      - alert: DivisorGameHandshakesFailing
        expr: rate(divisor_game_tls_handshake_failures_total[5m]) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: TLS handshakes keep failing; the debug log says why.
      - alert: DivisorGameReloadFailed
        expr: increase(divisor_game_tls_reload_failures_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: New TLS files were not taken up, and the old ones are in use; the log says why.
