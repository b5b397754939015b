# The API has no TLS of its own. Put an Ingress or a gateway that has in front of it.
apiVersion: v1
kind: Service
metadata: {name: api}
spec:
  selector: {service: intake}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: pods}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: pageline}
  ports: [{name: metrics, port: 9100}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: intake}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {service: intake}}
