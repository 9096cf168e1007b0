apiVersion: apps/v1
kind: Deployment
metadata:
  name: tagwright
spec:
  # A second replica stands by, and takes over within seconds.
  replicas: 1
  template:
    spec:
      serviceAccountName: tagwright
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tagwright
          image: tagwright
          # The read-only page has no login, so it is bound to loopback: reach it with `kubectl port-forward`.
          args: [run, --leader-election, --leader-election-id=tagwright, "--ui-address=127.0.0.1:8090"]
          env:
            - name: IMAGE_UPDATER_WATCH_NAMESPACES
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          # Notices go to what TAGWRIGHT_NOTIFY holds in the Secret, such as `slack=URL`.
          # Any variable of docs/flags.md, such as IMAGE_UPDATER_INTERVAL or a webhook's secret.
          envFrom:
            - configMapRef: {name: tagwright-env, optional: true}
            - secretRef: {name: tagwright-env, optional: true}
          ports:
            - {name: health, containerPort: 8080}
            - {name: metrics, containerPort: 8081}
            - {name: webhook, containerPort: 8082}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /app/config, readOnly: true}
            - {name: mirrors, mountPath: /tmp}
      volumes:
        # The keys `registries.conf` and `commit.template`; see config/.
        - name: config
          configMap: {name: tagwright-config, optional: true}
        - name: mirrors
          emptyDir: {sizeLimit: 4Gi}
