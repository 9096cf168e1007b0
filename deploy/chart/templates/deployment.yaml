{{- range (include "tagwright.shards" . | fromYaml).shards }}
{{- $labels := dict "app.kubernetes.io/name" "tagwright" "app.kubernetes.io/instance" .name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ merge (dict) $labels $.Values.podLabels | toJson }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      serviceAccountName: {{ $.Release.Name }}
      terminationGracePeriodSeconds: 15
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      affinity: {{ toJson $.Values.affinity }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tagwright
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          args:
            - run
            - --leader-election
            - --leader-election-id={{ .name }}
            - --interval={{ $.Values.interval }}
            - --watch-namespaces={{ ternary "*" $.Release.Namespace $.Values.clusterWide }}
            {{- with $.Values.rulesFrom }}
            {{- if not (has . (list "annotations" "resources")) }}
            {{- fail (printf "rulesFrom is `%v`; use `annotations` or `resources`" .) }}
            {{- end }}
            - --rules-from={{ . }}
            {{- end }}
            {{- with .selector }}
            - {{ printf "--match-application-label=%s" . | quote }}
            {{- end }}
            {{- if $.Values.ui.enabled }}
            - {{ printf "--ui-address=%s" $.Values.ui.address | quote }}
            {{- end }}
            {{- if $.Values.webhook.enabled }}
            - --enable-webhook
            {{- end }}
            {{- if $.Values.webhook.tlsSecret }}
            - --disable-tls=false
            - --tls-dir=/app/webhook-tls
            {{- end }}
            {{- range $.Values.args }}
            - {{ quote . }}
            {{- end }}
          {{- $env := $.Values.env }}
          {{- with $.Values.notices.secret }}
          {{- $from := dict "secretKeyRef" (dict "name" . "key" $.Values.notices.key) }}
          {{- $env = append $env (dict "name" "TAGWRIGHT_NOTIFY" "valueFrom" $from) }}
          {{- end }}
          env: {{ toJson $env }}
          envFrom: {{ toJson $.Values.envFrom }}
          ports:
            - {name: health, containerPort: 8080}
            - {name: metrics, containerPort: 8081}
            - {name: webhook, containerPort: 8082}
          livenessProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 20, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: health}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {{ toJson $.Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /app/config, readOnly: true}
            - {name: mirrors, mountPath: /tmp}
            {{- if $.Values.webhook.tlsSecret }}
            - {name: webhook-tls, mountPath: /app/webhook-tls, readOnly: true}
            {{- end }}
            {{- range $.Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $.Release.Name }}-config}}
        - {name: mirrors, emptyDir: {{ toJson $.Values.mirrors }}}
        {{- with $.Values.webhook.tlsSecret }}
        - {name: webhook-tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range $.Values.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  selector: {{ toJson $labels }}
  ports:
    - {name: metrics, port: 8081, targetPort: metrics}
    - {name: webhook, port: 8082, targetPort: webhook}
{{- end }}
