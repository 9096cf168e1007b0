# A chart from a chart repository, with its values in git behind `$values`.
# `tagwright demo` fills in REPOSITORY and the chart's host. Three annotations are all that it needs.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
  annotations:
    argocd-image-updater.argoproj.io/image-list: web=registry.example/shop/web:1.x
    argocd-image-updater.argoproj.io/write-back-method: git
    argocd-image-updater.argoproj.io/chart-list: service
    argocd.argoproj.io/tracking-id: root:argoproj.io/Application:argocd/shop
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: shop
  sources:
    - repoURL: registry.example/charts
      chart: service
      targetRevision: 2.3.0
      helm:
        valueFiles:
          - $values/shop/common.yaml
          - $values/shop/production.yaml
    - repoURL: "REPOSITORY"
      targetRevision: main
      ref: values
