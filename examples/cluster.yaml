# farspoke apply -f examples/cluster.yaml
# farspoke token create --cluster shop-412
apiVersion: farspoke.io/v1alpha1
kind: Cluster
metadata:
  name: shop-412
  labels: { region: eu, ring: canary }
spec:
  values: { tills: 4 }
  window: { cron: "0 2 * * *", duration: 3h, timeZone: Europe/Berlin }
