# docs/helm.md has the steps, and docs/operating.md every setting.

# Required. The address that people type, such as https://gpu.example.com.
url: ""

image:
  # Required. Where you pushed the build of deploy/Dockerfile.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Your Secret, whose keys become variables. It needs DATABASE_URL, REDIS_URL, GPUPLATFORM_SECRET_KEY,
# GPUPLATFORM_ENCRYPTION_KEYS and SKYPILOT_API_SERVER_ENDPOINT. The chart never changes or deletes it.
existingSecret: gpuplatform

# Further settings, which win over that Secret's:
#   PROMETHEUS_URL: http://prometheus.monitoring:9090
#   DATABASE_URL: {secretKeyRef: {name: postgres-app, key: uri}}
env: {}

# The text of an organisation file, applied at every install and upgrade: --set-file organisation=FILE
organisation: ""

# A Secret whose keys become files in /etc/gpuplatform, such as a kubeconfig for Kueue.
filesSecret: ""

# A ConfigMap with the certificate authorities to trust. They replace the public ones, so include those.
caBundle:
  configMap: ""
  key: ca.crt

# Each web process takes 8 database connections, and each worker 18.
web:
  replicas: 2
  processes: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

worker:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 768Mi}
    limits: {memory: 4Gi}

scheduler:
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}

migrate:
  # Migrate even though something else uses the database under the platform's role.
  whileInUse: false
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

# For the host in `url`. Without it, point a TLS proxy of your own at the Service's port 80.
ingress:
  enabled: false
  className: ""
  # Leave it empty if the controller has the certificate.
  tlsSecret: ""
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 210m
    # The platform logs requests itself, without password links.
    nginx.ingress.kubernetes.io/enable-access-log: "false"

# The platform believes X-Forwarded headers. List the only peers that may reach it, as a NetworkPolicy does:
#   - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress-nginx}}
allowFrom: []

# The rest is for every Pod. None needs rights in Kubernetes, and none gets a token.
serviceAccountName: ""
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}
extraVolumes: []
extraVolumeMounts: []
