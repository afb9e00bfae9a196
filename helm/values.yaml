images:
  # Put in front of each repository, such as registry.example.com/ml.
  registry: ""
  # Empty means the chart's appVersion.
  tag: ""
  operator: defectgate-operator
  runner: defectgate-runner
  runnerCpu: defectgate-runner-cpu
  # Empty means IfNotPresent with a registry. With none it means Never: the images must be loaded onto the nodes,
  # because a bare name would be pulled from a public registry where anyone may have taken it.
  pullPolicy: ""
  # Names of Secrets. Runner pods need them in their own namespaces too.
  pullSecrets: []

crds:
  install: true
  # Keeps the definitions, and so every test and ledger, when the release is uninstalled.
  keep: true

# The namespaces to serve. Empty means all of them.
namespaces: []
# Part of the store's layout. Clusters that share a store need different names.
clusterName: cluster

maxConcurrentRuns: 8
# The pause before a second attempt; it doubles for each further one.
retryBackoffSeconds: 10
# A test's newest keepJobs finished Jobs stay for this long, for their logs.
jobRetentionSeconds: 86400
keepJobs: 3
# A ledger that no test uses is deleted this long after its last run.
ledgerRetentionSeconds: 7776000
# How often everything is listed again. The liveness probe fails after four missed rounds.
resyncSeconds: 30

# Spec fields for tests that leave them out, such as store, credentialsSecret and runner.gpus.
specDefaults: {}
# Spec fields that no author and no model's owner may loosen, such as gate and profile. See docs/guides/policy.md.
policy: {}

# What every runner template starts from. Mappings merge with a template's own; lists are replaced.
templateDefaults:
  # The Secrets that a test may name as its credentialsSecret. Any author can use these credentials.
  secrets: [defectgate-s3]
  # The stores that a test may use. Empty means only the one in specDefaults. Authors must not be able to write there.
  stores: []
  # The model servers that a test may name as served.endpoint, by exact URL. Add their ports to runnerEgress too.
  endpoints: []
  # The most that a test's runner.shards may be.
  maxShards: 16
  # The keys of that Secret that become the runner's environment.
  secretKeys:
    - AWS_ACCESS_KEY_ID
    - AWS_SECRET_ACCESS_KEY
    - AWS_SESSION_TOKEN
    - AWS_ENDPOINT_URL
    - AWS_ENDPOINT_URL_S3
    - AWS_DEFAULT_REGION
    - AWS_CA_BUNDLE
    - MLFLOW_TRACKING_URI
    - MLFLOW_TRACKING_USERNAME
    - MLFLOW_TRACKING_PASSWORD
    - MLFLOW_TRACKING_TOKEN
    - MLFLOW_S3_ENDPOINT_URL
    - HF_TOKEN
    - DEFECTGATE_DATABASE_URL
    - DEFECTGATE_GIT_URL
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 8Gi}
  podLabels:
    sidecar.istio.io/inject: "false"

# The pod settings that a test chooses by name, in spec.runner.template. docs/reference/chart.md lists the fields.
templates:
  default: {}

# The API server refuses a marked workload whose checkpoint has not passed. docs/guides/admission.md explains it.
admission:
  # Needs Kubernetes 1.30.
  enabled: true
  # Further kinds to gate, each with apiGroup, resource, marksAt and controllers.
  extraKinds: []
  # Namespaces that take only marked workloads, beside those labelled defectgate.io/require-marks=true.
  requireMarksIn: []
  # Images that need no marks there, with or without a tag.
  unmarkedImages: []

# The receivers that a test may name in spec.notify. docs/guides/notifications.md lists the fields.
receivers: {}
# A Secret in the release's namespace. Each receiver's `credential` names one of its keys.
receiversSecret: defectgate-receivers

operator:
  # One pod leads, and the others stand by to take over.
  replicas: 2
  logFormat: json
  port: 8080
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  # Further environment, such as HTTPS_PROXY or SSL_CERT_FILE for the receivers.
  env: []

# These two need the Prometheus Operator's definitions. kube-prometheus-stack selects the label `release: ITS-NAME`.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}

# ConfigMaps for Grafana's sidecar.
grafana:
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
  # The alerts of prometheusRule, for Grafana to evaluate. Enable one of the two, or each alert comes twice.
  alerts:
    enabled: false
    labels: {grafana_alert: "1"}
    datasourceUid: prometheus
    folder: defectgate

alerts:
  # The relative drop from the baseline or the anchor that is drift.
  metricDrop: 0.05
  # How long after its time a scheduled run may still be unfinished.
  scheduleGraceSeconds: 7200
  # Label matchers for this release's series, such as job="gate". Empty means the ServiceMonitor's, if it is enabled.
  selector: ""
  # Where docs/guides/alerts.md is published. Each alert then links to its own entry.
  runbookUrl: ""
  # Added to every alert.
  labels: {}
  # Names of alerts to leave out.
  disabled: []

networkPolicy:
  enabled: false
  # Peers that may scrape the operator. Empty means any.
  metricsFrom: []
  # What the operator may reach besides DNS: the API server and the receivers.
  operatorEgress:
    - ports: [{port: 443}, {port: 6443}]
  # What runners may reach besides DNS and the EKS Pod Identity agent: S3 and the model registry.
  runnerEgress:
    - ports: [{port: 443}]
  # Where to restrict runners when `namespaces` is empty.
  runnerNamespaces: []

# `helm test` runs one runner Job.
test:
  # Empty means the first of `namespaces`, or else the release's.
  namespace: ""
  # Spec fields over specDefaults, such as runner.template. The start timeout stays at a test's own 15 minutes,
  # which a first pull of the CUDA image may need, so give `helm test` a --timeout of 20m.
  spec:
    runner: {queueTimeoutSeconds: 120, runTimeoutSeconds: 120}
