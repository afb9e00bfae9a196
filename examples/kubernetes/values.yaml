# helm install defectgate ./helm --namespace defectgate --create-namespace --values examples/kubernetes/values.yaml
specDefaults:
  credentialsSecret: defectgate-s3
  store: {uri: s3://models/gate}
test:
  namespace: default
