# Applies a ConfigMap to another cluster. First store that cluster's kubeconfig:
#
#   kubectl -n farspoke-system create secret generic warehouse --from-file=value=warehouse.yaml
apiVersion: farspoke.io/v1alpha1
kind: ClusterProvider
metadata:
  name: warehouse
spec:
  kubeConfig:
    secretRef: { name: warehouse }
  # Bundles in the namespace "shipping" may use it too, as shipping/deployer on that cluster.
  allowedNamespaces:
    - { name: shipping, serviceAccount: deployer }
---
apiVersion: farspoke.io/v1alpha1
kind: Bundle
metadata:
  name: warehouse-settings
  namespace: farspoke-system
spec:
  clusterRef: { name: warehouse }
  targetNamespace: default
  resources:
    - manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: scanner-settings }
        data: { beep: loud }
