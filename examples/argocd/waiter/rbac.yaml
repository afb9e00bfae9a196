# Hooks themselves, because on a first sync no ordinary resource exists before the PreSync hooks have passed.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: defectgate-wait
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/sync-wave: "-2"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: defectgate-wait
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/sync-wave: "-2"
rules:
  - apiGroups: [defectgate.io]
    resources: [defectheadsmoketests, defectheadledgers]
    verbs: [get]
  # For --take-over.
  - apiGroups: [defectgate.io]
    resources: [defectheadsmoketests]
    resourceNames: [from-the-test]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: defectgate-wait
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/sync-wave: "-2"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: defectgate-wait}
subjects:
  - {kind: ServiceAccount, name: defectgate-wait}
