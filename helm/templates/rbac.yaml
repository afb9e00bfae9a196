apiVersion: v1
kind: ServiceAccount
metadata: {{- include "defectgate.metadata" . | nindent 2 }}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $role := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" (include "defectgate.name" $) "labels" (include "defectgate.labels" $ | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata: {{ toJson $metadata }}
rules:
  - apiGroups: [defectgate.io]
    resources: [defectheadsmoketests]
    verbs: [get, list, watch]
  - apiGroups: [defectgate.io]
    resources: [defectheadpolicies]
    verbs: [list, watch]
  - apiGroups: [defectgate.io]
    resources: [defectheadledgers]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [defectgate.io]
    resources: [defectheadsmoketests/status, defectheadledgers/status]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  {{- if $.Values.admission.enabled }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  # admission-namespace-guard.yaml narrows this to defectgate's own conditions.
  - apiGroups: [""]
    resources: [namespaces/status]
    verbs: [update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $metadata.name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
# For those who write tests. The chart binds it to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "defectgate.name" . }}-author
  labels: {{- include "defectgate.labels" . | nindent 4 }}
rules:
  - apiGroups: [defectgate.io]
    resources: [defectheadsmoketests]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [defectgate.io]
    resources: [defectheadledgers, defectheadpolicies]
    verbs: [get, list, watch]
---
# For those who decide how strictly a model is judged. The chart binds it to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "defectgate.name" . }}-owner
  labels: {{- include "defectgate.labels" . | nindent 4 }}
rules:
  - apiGroups: [defectgate.io]
    resources: [defectheadpolicies]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [defectgate.io]
    resources: [defectheadsmoketests, defectheadledgers]
    verbs: [get, list, watch]
---
# For those who may let a checkpoint roll out without a pass. The chart binds it to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "defectgate.name" . }}-waiver
  labels: {{- include "defectgate.labels" . | nindent 4 }}
rules:
  # With create, since the operator may be down before it has made the ledger.
  - apiGroups: [defectgate.io]
    resources: [defectheadledgers]
    verbs: [get, list, watch, create, update, patch]
  {{- if .Values.admission.enabled }}
  # To tell the API server of a waiver while the operator is down. The same guard narrows it.
  - apiGroups: [""]
    resources: [namespaces/status]
    verbs: [get, patch]
  {{- end }}
