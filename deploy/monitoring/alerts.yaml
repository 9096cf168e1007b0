# Prometheus rules. For the Prometheus Operator, put `groups` under the `spec` of a PrometheusRule.
groups:
  - name: tagwright
    rules:
      - alert: TagwrightHasNoLeader
        expr: max by (job) (argocd_image_updater_leader) == 0 or absent(argocd_image_updater_leader)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica of tagwright runs cycles. Look at its pods and its Lease.
      # On a --schedule, raise this above the longest gap.
      - alert: TagwrightCyclesStalled
        expr: time() - argocd_image_updater_last_cycle_timestamp_seconds > 3600 and argocd_image_updater_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No cycle has ended for an hour.
      - alert: TagwrightImagesFail
        expr: sum by (job, code) (argocd_image_updater_images{outcome="failed"} and on (instance) argocd_image_updater_leader == 1) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} images keep failing with {{ $labels.code }}. /status has the reasons."
      - alert: TagwrightWriteIsNotLive
        expr: sum by (job) (argocd_image_updater_images{code="not-live"} and on (instance) argocd_image_updater_leader == 1) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Argo CD has synced a tag that nothing runs. The chart does not read that key.
      - alert: TagwrightRegistryFails
        expr: >-
          sum by (registry) (rate(argocd_image_updater_registry_requests_failed_total[15m]))
          / sum by (registry) (rate(argocd_image_updater_registry_requests_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most requests to {{ $labels.registry }} fail.
      - alert: TagwrightNoticesFail
        expr: sum by (job, service) (increase(argocd_image_updater_notices_failed_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A notice to {{ $labels.service }} was given up. The log says why.
