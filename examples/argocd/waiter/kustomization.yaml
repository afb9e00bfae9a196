# Adds the waiter to an application that has one DefectHeadSmokeTest, as a PreSync hook in wave -2.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rbac.yaml, job.yaml]
patches:
  # The health check, where it is registered, cannot see waivers. This makes it give the Job time to take over.
  - target: {kind: DefectHeadSmokeTest}
    patch: |
      kind: DefectHeadSmokeTest
      metadata:
        name: any
        annotations: {defectgate.io/enforced-by: waiter}
replacements:
  - source: {kind: DefectHeadSmokeTest, fieldPath: metadata.name}
    targets:
      - select: {kind: Job, name: defectgate-wait}
        fieldPaths: ["spec.template.spec.containers.[name=wait].env.[name=TEST].value"]
      - select: {kind: Role, name: defectgate-wait}
        fieldPaths: [rules.1.resourceNames.0]
  - source: {kind: DefectHeadSmokeTest, fieldPath: spec.checkpoint.sha256}
    targets:
      - select: {kind: Job, name: defectgate-wait}
        fieldPaths: ["spec.template.spec.containers.[name=wait].env.[name=SHA256].value"]
