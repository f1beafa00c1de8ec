# promtool test rules deploy/prometheus/alerts.test.yml
rule_files:
  - alerts.yml

tests:
  - name: results stop after 30 minutes
    interval: 1m
    input_series:
      - series: 'nqueens_last_result_timestamp_seconds{job="nqueens",instance="c"}'
        values: 0+60x30 1800x40
      - series: 'nqueens_runs{job="nqueens",instance="c",state="running"}'
        values: 1x70
      - series: 'nqueens_workers{job="nqueens",instance="c",condition="ok"}'
        values: 3x70
    alert_rule_test:
      - { alertname: NqueensStalled, eval_time: 45m }
      - alertname: NqueensStalled
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: warning }
            exp_annotations: { summary: "c has work and workers, but gets no results" }
      - { alertname: NqueensNoWorkers, eval_time: 55m }

  - name: a run starts after 30 minutes, and gets no result
    interval: 1m
    input_series:
      - series: 'nqueens_last_result_timestamp_seconds{job="nqueens",instance="c"}'
        values: 0x60
      - series: 'nqueens_runs{job="nqueens",instance="c",state="running"}'
        values: 0x29 1x30
      - series: 'nqueens_workers{job="nqueens",instance="c",condition="ok"}'
        values: 3x60
    alert_rule_test:
      - { alertname: NqueensStalled, eval_time: 49m }
      - alertname: NqueensStalled
        eval_time: 51m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: warning }
            exp_annotations: { summary: "c has work and workers, but gets no results" }

  - name: one certificate has 21 days and 5 minutes left, and another coordinator has none
    interval: 1m
    input_series:
      - series: 'nqueens_certificate_expiry_timestamp_seconds{job="nqueens",instance="c"}'
        values: 1814700x10
      - series: 'nqueens_certificate_expiry_timestamp_seconds{job="nqueens",instance="plain"}'
        values: 0x10
    alert_rule_test:
      - { alertname: NqueensCertificateExpiring, eval_time: 4m }
      - alertname: NqueensCertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: warning }
            exp_annotations: { summary: "c has a TLS certificate with under 21 days left" }

  - name: the workers leave after 10 minutes
    interval: 1m
    input_series:
      - series: 'nqueens_last_result_timestamp_seconds{job="nqueens",instance="c"}'
        values: 0+60x10 600x50
      - series: 'nqueens_runs{job="nqueens",instance="c",state="running"}'
        values: 1x60
      - series: 'nqueens_workers{job="nqueens",instance="c",condition="ok"}'
        values: 3x10 0x50
    alert_rule_test:
      - { alertname: NqueensNoWorkers, eval_time: 14m }
      - alertname: NqueensNoWorkers
        eval_time: 17m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: warning }
            exp_annotations: { summary: "c has work, but no working worker" }
      - { alertname: NqueensStalled, eval_time: 55m }

  - name: there is nothing to do, first with workers and then without
    interval: 1m
    input_series:
      - series: 'nqueens_last_result_timestamp_seconds{job="nqueens",instance="c"}'
        values: 0x60
      - series: 'nqueens_runs{job="nqueens",instance="c",state="running"}'
        values: 0x60
      - series: 'nqueens_workers{job="nqueens",instance="c",condition="ok"}'
        values: 3x30 0x30
    alert_rule_test:
      - { alertname: NqueensStalled, eval_time: 29m }
      - { alertname: NqueensNoWorkers, eval_time: 59m }

  - name: a conflict opens, is settled, and its worker is readmitted
    interval: 1m
    input_series:
      - series: 'nqueens_run_conflicts{job="nqueens",instance="c",run="r",state="open"}'
        values: 0 1 0 0
      - series: 'nqueens_run_conflicts{job="nqueens",instance="c",run="r",state="settled"}'
        values: 0 0 1 1
      - series: 'nqueens_shut_out_names{job="nqueens",instance="c"}'
        values: 0 0 1 0
    alert_rule_test:
      - { alertname: NqueensConflict, eval_time: 0m }
      - alertname: NqueensConflict
        eval_time: 1m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: critical }
            exp_annotations: { summary: "c got two different counts for one job" }
      - alertname: NqueensConflict
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: critical }
            exp_annotations: { summary: "c got two different counts for one job" }
      - { alertname: NqueensConflict, eval_time: 3m }

  - name: a check fails
    interval: 1m
    input_series:
      - series: 'nqueens_runs{job="nqueens",instance="c",state="failed"}'
        values: 0 1
    alert_rule_test:
      - { alertname: NqueensCheckFailed, eval_time: 0m }
      - alertname: NqueensCheckFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: critical }
            exp_annotations: { summary: "c has a total that failed a check" }

  - name: a second run finishes, across a restart
    interval: 1m
    input_series:
      - series: 'nqueens_runs{job="nqueens",instance="c",state="done"}'
        values: 1 1 stale _x10 2x80
    alert_rule_test:
      - { alertname: NqueensFinished, eval_time: 1m }
      - alertname: NqueensFinished
        eval_time: 14m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: info }
            exp_annotations: { summary: "c has finished a run" }
      - { alertname: NqueensFinished, eval_time: 80m }

  - name: a budget is spent, and raised
    interval: 1m
    input_series:
      - series: 'nqueens_run_budget_spent{job="nqueens",instance="c",run="q30"}'
        values: 0 1 0
    alert_rule_test:
      - { alertname: NqueensBudgetSpent, eval_time: 0m }
      - alertname: NqueensBudgetSpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: warning }
            exp_annotations: { summary: "c has a run that has spent its budget" }
      - { alertname: NqueensBudgetSpent, eval_time: 2m }

  - name: a backup fails once, and later again and again
    interval: 1m
    input_series:
      - series: 'nqueens_failed_backups{job="nqueens",instance="c"}'
        values: 0 1 0 1x10
    alert_rule_test:
      - { alertname: NqueensBackupFailed, eval_time: 6m }
      - alertname: NqueensBackupFailed
        eval_time: 9m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: warning }
            exp_annotations: { summary: "c cannot write a ledger file" }

  - name: the coordinator restarts, and later stays away
    interval: 1m
    input_series:
      - series: 'up{job="nqueens",instance="c"}'
        values: 1 0 0 1 0x10
    alert_rule_test:
      - { alertname: NqueensDown, eval_time: 2m }
      - alertname: NqueensDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: nqueens, instance: c, severity: critical }
            exp_annotations: { summary: "c does not answer" }
