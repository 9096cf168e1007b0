# Secrets are left out. A namespace whose Applications name their own grants `get` on those with a Role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tagwright
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch, patch]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [list]
  - apiGroups: [argocd-image-updater.argoproj.io]
    resources: [imageupdaters, imageupdaters/status]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tagwright
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tagwright}
subjects:
  - {kind: ServiceAccount, name: tagwright, namespace: argocd}
