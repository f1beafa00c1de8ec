groups:
  - name: nqueens
    rules:
      # Where one job takes over 20 minutes and the fleet is small, raise the 20m. The wait is in `for`,
      # because the timestamp is already old when a run starts.
      - alert: NqueensStalled
        expr: |
          time() - nqueens_last_result_timestamp_seconds > 120
          and ignoring (state) nqueens_runs{state="running"} > 0
          and ignoring (condition) nqueens_workers{condition="ok"} > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has work and workers, but gets no results"

      - alert: NqueensNoWorkers
        expr: |
          sum by (job, instance) (nqueens_workers{condition="ok"}) == 0
          and on (job, instance) nqueens_runs{state="running"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has work, but no working worker"

      # A conflict may be settled between two scrapes, but its shut-out name stays until readmitted.
      - alert: NqueensConflict
        expr: |
          sum by (job, instance) (nqueens_run_conflicts{state="open"}) > 0
          or sum by (job, instance) (nqueens_shut_out_names) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} got two different counts for one job"

      - alert: NqueensCheckFailed
        expr: sum by (job, instance) (nqueens_runs{state="failed"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has a total that failed a check"

      # A coordinator with --exit-when-done is gone before the next scrape, so NqueensDown fires for these two.
      - alert: NqueensFinished
        expr: |
          sum by (job, instance) (nqueens_runs{state="done"} - min_over_time(nqueens_runs{state="done"}[1h])) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} has finished a run"

      - alert: NqueensBudgetSpent
        expr: sum by (job, instance) (nqueens_run_budget_spent) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a run that has spent its budget"

      - alert: NqueensBackupFailed
        expr: sum by (job, instance) (nqueens_failed_backups) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write a ledger file"

      # The metric is 0 without TLS.
      - alert: NqueensCertificateExpiring
        expr: (nqueens_certificate_expiry_timestamp_seconds > 0) - time() < 21 * 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a TLS certificate with under 21 days left"

      - alert: NqueensDown
        expr: up{job="nqueens"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer"
