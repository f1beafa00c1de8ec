groups:
  - name: nqueens
    rules:
      # Where one job takes over ten minutes and the fleet is small, raise the 600.
      - alert: NqueensStalled
        expr: |
          time() - nqueens_last_result_timestamp_seconds > 600
          and ignoring (state) nqueens_runs{state="running"} > 0
          and ignoring (condition) nqueens_workers{condition="ok"} > 0
        for: 10m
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

      - alert: NqueensBackupFailed
        expr: sum by (job, instance) (nqueens_failed_backups) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write a ledger file"

      - alert: NqueensDown
        expr: up{job="nqueens"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer"
