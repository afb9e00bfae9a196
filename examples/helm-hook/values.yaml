# The DefectHeadSmokeTest's spec. checkpoint.uri and checkpoint.sha256 are required.
test:
  modelName: defect-head
  checkpoint: {}
  baseline: {channel: main}

waiter:
  image: defectgate-operator:0.2.0
  # IfNotPresent, once the image names your registry.
  pullPolicy: Never
  # Keep Helm's --timeout above this, so that the waiter gives the cause.
  timeoutSeconds: 3600
  graceSeconds: 120
  reuseDays: 7
