# For `promtool test rules`: each alert fires when it should, and not before.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: a leader that stalls, with a standby
    interval: 1m
    input_series:
      - {series: 'argocd_image_updater_leader{job="t",instance="a"}', values: 1x90}
      - {series: 'argocd_image_updater_leader{job="t",instance="b"}', values: 0x90}
      - {series: 'argocd_image_updater_last_cycle_timestamp_seconds{job="t",instance="a"}', values: 0x90}
      - {series: 'argocd_image_updater_last_cycle_timestamp_seconds{job="t",instance="b"}', values: 0x90}
      - {series: 'argocd_image_updater_images{job="t",instance="a",outcome="failed",code="git"}', values: 2x90}
      - {series: 'argocd_image_updater_images{job="t",instance="b",outcome="failed",code="git"}', values: 7x90}
      - {series: 'argocd_image_updater_images{job="t",instance="a",outcome="current",code="not-live"}', values: 1x90}
      - {series: 'argocd_image_updater_registry_requests_total{registry="bad"}', values: 0+10x90}
      - {series: 'argocd_image_updater_registry_requests_failed_total{registry="bad"}', values: 0+9x90}
      - {series: 'argocd_image_updater_registry_requests_total{registry="good"}', values: 0+10x90}
      - {series: 'argocd_image_updater_registry_requests_failed_total{registry="good"}', values: 0+1x90}
      - {series: 'argocd_image_updater_notices_failed_total{job="t",service="slack"}', values: 0x70 1x19}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
      - expr: count by (alertname, instance, registry) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="TagwrightCyclesStalled",instance="a"}', value: 1}
          - {labels: '{alertname="TagwrightImagesFail"}', value: 1}
          - {labels: '{alertname="TagwrightWriteIsNotLive"}', value: 1}
          - {labels: '{alertname="TagwrightRegistryFails",registry="bad"}', value: 1}
          - {labels: '{alertname="TagwrightNoticesFail"}', value: 1}
    alert_rule_test:
      - alertname: TagwrightImagesFail
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: t, code: git}
            exp_annotations: {summary: 2 images keep failing with git. /status has the reasons.}
  - name: no replica at all
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="TagwrightHasNoLeader"}', value: 1}
