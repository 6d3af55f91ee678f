# Add this file to Prometheus's rule_files. docs/archive.md explains each alert.
groups:
  - name: oculax-accuracy
    rules:
      # With 30 patients and errors of 1 mm, the mean error is known to about 0.1 mm.
      - record: oculax:judged
        expr: oculax_ledger_patients{window="recent"} >= 30
      - alert: OculaxErrorGrew
        expr: >
          oculax_ledger_error_mm > ignoring(window, camera) group_left
          1.5 * oculax_ledger_validated_error_mm and oculax:judged
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'The mean error of {{ $labels.camera }} is over 1.5 times the validated one.'
      - alert: OculaxBiased
        expr: abs(oculax_ledger_bias_mm) > 0.5 and oculax:judged
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Estimates of {{ $labels.camera }} are off by over 0.5 mm on average.'
      - alert: OculaxIntervalsTooNarrow
        expr: oculax_ledger_coverage < 0.85 and oculax:judged
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Under 85% of measured lengths of {{ $labels.camera }} lie in the 95% interval.'
      - alert: OculaxRefusesMany
        expr: oculax_ledger_refused / (oculax_ledger_photos{window="recent"} >= 50) > 0.2
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Over a fifth of the photos of {{ $labels.camera }} get no estimate.'
      - alert: OculaxUnwatched
        expr: >
          oculax_ledger_photos{window="recent", camera="all"} >= 200 and oculax_ledger_pairs == 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: No recent estimate has a measured length. Does biometry reach the node?
  - name: oculax-node
    rules:
      - alert: OculaxNotDelivering
        expr: min_over_time(oculax_dicom_spooled[30m]) > 0 and increase(oculax_dicom_delivered_total[30m]) == 0
          and increase(oculax_dicom_delivery_failures_total[30m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Results have not reached the PACS for half an hour.
      - alert: OculaxObjectsSetAside
        expr: oculax_dicom_set_aside > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Objects wait for `oculax spool resend`.
