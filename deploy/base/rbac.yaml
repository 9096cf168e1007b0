apiVersion: v1
kind: ServiceAccount
metadata:
  name: tagwright
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tagwright
rules:
  # Patches set parameters and ask for a refresh.
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch, patch]
  # An ApplicationSet's annotation names the Application whose files hold its template.
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [list]
  # Patches write the status, and remove Argo CD Image Updater's finalizer.
  - apiGroups: [argocd-image-updater.argoproj.io]
    resources: [imageupdaters, imageupdaters/status]
    verbs: [list, watch, patch]
  - apiGroups: [argoproj.io]
    resources: [appprojects]
    verbs: [list]
  # Argo CD's repository Secrets are found by label, which takes a list.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
  # `argocd-cm` names the global projects, and Kustomize's build options.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [argocd-cm, argocd-tls-certs-cm, argocd-ssh-known-hosts-cm]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # `create` cannot be limited to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tagwright]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tagwright
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tagwright}
subjects:
  - {kind: ServiceAccount, name: tagwright}
