{{- if .Values.agent.enabled }}
{{- $roles := .Files.Get "files/roles.json" | fromJson }}
{{- $labels := include "farspoke.labels" "agent" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: farspoke-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{ $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: farspoke-agent
  labels: {{ $labels }}
rules: {{ .Values.agent.rules | default $roles.agent | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: farspoke-tenant
  labels:
    {{- $labels | fromJson | toYaml | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules: {{ toJson $roles.tenant }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: farspoke-agent
  labels: {{ $labels }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: farspoke-agent }
subjects:
  - { kind: ServiceAccount, name: farspoke-agent, namespace: {{ quote .Release.Namespace }} }
{{- end }}
