apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- range $kind := ternary (list "Role" "ClusterRole") (list "Role") .Values.clusterWide }}
{{- $name := ternary $.Release.Name (printf "%s-%s" $.Release.Namespace $.Release.Name) (eq $kind "Role") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
rules:
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [get, list, watch, patch]}
  - {apiGroups: [argoproj.io], resources: [applicationsets], verbs: [list]}
  - {apiGroups: [argocd-image-updater.argoproj.io], resources: [imageupdaters, imageupdaters/status], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- if eq $kind "Role" }}
  - {apiGroups: [argoproj.io], resources: [appprojects], verbs: [list]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-cm, argocd-tls-certs-cm, argocd-ssh-known-hosts-cm], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, update]
    resourceNames:
      {{- range (include "tagwright.shards" $ | fromYaml).shards }}
      - {{ .name }}
      {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
