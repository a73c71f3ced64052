# farspoke secret set payment-key -f payment.key
# farspoke apply -f examples/placement.yaml
apiVersion: farspoke.io/v1alpha1
kind: Placement
metadata:
  name: baseline
spec:
  clusterSelectors:
    - matchLabels: { region: eu }
  targetNamespace: shop
  secrets: [payment-key]
  resources:
    - manifest: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
    - template:
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: site }
        data:
          name: ${{ cluster.name }}
          tills: ${{ string(cluster.values.tills) }}
    - template:
        apiVersion: v1
        kind: Secret
        metadata: { name: payment }
        stringData:
          key: ${{ secrets["payment-key"] }}
  rollout:
    stages:
      - name: canary
        clusterSelector: { matchLabels: { ring: canary } }
        soak: 10m
        minSucceeded: 80%
      - name: fleet
        maxConcurrent: 25%
        manual: true
    progressDeadline: 15m
    onFailure: Rollback
