# The ImageUpdater CRD. It lies in the chart, since Helm reads no file outside one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [crd.yaml]
