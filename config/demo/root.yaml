# The parent, whose folder holds the shop's own manifest and so its chart's version.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: root
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: argocd
  source:
    repoURL: "REPOSITORY"
    targetRevision: main
    path: apps
