# The platform team makes the tenant: two namespaces with one tenant label, and an account with rights in both.
apiVersion: v1
kind: Namespace
metadata:
  name: blue
  labels: { farspoke.io/tenant: blue }
---
apiVersion: v1
kind: Namespace
metadata:
  name: blue-staging
  labels: { farspoke.io/tenant: blue }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: replicator, namespace: blue }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenant-replicator
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, create, patch, delete]
---
# Each namespace that joins the tenant gets the binding.
apiVersion: farspoke.io/v1alpha1
kind: ClusterFanout
metadata:
  name: blue-rights
spec:
  namespaceSelectors:
    - matchLabels: { farspoke.io/tenant: blue }
  resources:
    - manifest:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: tenant-replicator }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenant-replicator }
        subjects:
          - { kind: ServiceAccount, namespace: blue, name: replicator }
---
# The tenant writes the rest.
apiVersion: v1
kind: Secret
metadata: { name: api-key, namespace: blue }
stringData: { key: change-me }
---
apiVersion: farspoke.io/v1alpha1
kind: Fanout
metadata: { name: api-key, namespace: blue }
spec:
  allNamespaces: true # of this tenant
  serviceAccount: { name: replicator }
  resources:
    - copy: { apiVersion: v1, kind: Secret, name: api-key }
