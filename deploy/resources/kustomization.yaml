# For rules in ImageUpdater resources, in a cluster that does not have their CRD yet.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, ../chart/crd]
patches:
  - target: {kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --rules-from=resources
