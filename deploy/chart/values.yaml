# Install the chart in Argo CD's namespace.

image:
  # Set this to the image that you built; docs/install.md shows how.
  repository: registry.invalid/tagwright
  # By default, the chart's appVersion.
  tag: ""
imagePullSecrets: []

# For each shard. All but one stand by.
replicas: 1

# Look for Applications in all namespaces, not only in the release's.
clusterWide: false

# One Deployment with a Lease of its own for each label selector. The selectors should
# not overlap, and together should cover every Application. With none there is one Deployment.
shards: []
# - {name: a, selector: "shard=a"}
# - {name: rest, selector: "shard notin (a)"}

# Where rules are read: `annotations` of Applications, which is the default, or ImageUpdater `resources`.
rulesFrom: ""
# Resources need their CRD. Leave this off if Argo CD Image Updater has installed it.
installCRD: false

interval: 2m
# More flags and variables; see docs/flags.md.
args: []
env: []
envFrom: []

# The list `registries` of registries.conf, and a commit template; see config/. Changes need no restart.
registries: []
commitTemplate: ""

webhook:
  # Its secrets are variables, such as QUAY_WEBHOOK_SECRET: put them in a Secret under `envFrom`.
  enabled: false
  # A kubernetes.io/tls Secret. With none, webhooks are taken over plain HTTP.
  tlsSecret: ""

ui:
  # The read-only page. It has no login, so it is bound to loopback: reach it with `kubectl port-forward`.
  enabled: true
  address: 127.0.0.1:8090

notices:
  # A Secret whose key holds `slack=URL`, `teams=URL` or `json=URL`, with commas between several.
  secret: ""
  key: TAGWRIGHT_NOTIFY

serviceAccount:
  # For a cloud's workload identity.
  annotations: {}

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}

# The emptyDir for the git mirrors. A Pod that passes the limit is evicted; docs/install.md says what is needed.
mirrors:
  sizeLimit: 4Gi

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# Such as scripts for `ext:`, or a signing key.
volumes: []
volumeMounts: []
