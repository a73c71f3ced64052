# Every namespace labelled tier=app gets a registry credential and a ConfigMap; small ones also get a quota.
apiVersion: v1
kind: Namespace
metadata:
  name: platform
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: { tier: app, quota: small }
---
apiVersion: v1
kind: Secret
metadata: { name: regcred, namespace: platform }
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {"registry.example.com": {"username": "shop", "password": "change-me"}}}'
---
apiVersion: farspoke.io/v1alpha1
kind: ClusterFanout
metadata:
  name: app-defaults
spec:
  namespaceSelectors:
    - matchLabels: { tier: app }
  resources:
    - copy: { apiVersion: v1, kind: Secret, namespace: platform, name: regcred }
    - namespaceSelector:
        matchLabels: { quota: small }
      manifest:
        apiVersion: v1
        kind: ResourceQuota
        metadata: { name: small }
        spec:
          hard: { pods: "10" }
    - template:
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: site }
        data: { where: "${{ namespace.name }}@${{ cluster.name }}" }
