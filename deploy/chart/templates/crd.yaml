{{- if .Values.installCRD }}
{{- $crd := .Files.Get "crd/crd.yaml" | fromYaml }}
{{- /* Deleting a CRD deletes its resources, so it outlasts the release. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{ toYaml $crd }}
{{- end }}
