# The backlog waits in the ledger, not in a stage's topic, so each stage follows the whole of it.
# maxReplicas is PAGELINE_PARTITIONS: a further replica would get no partition.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: preprocessing}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: preprocessing}
  minReplicas: 1
  maxReplicas: 12
  metrics:
    - type: External
      external:
        metric: {name: pageline_backlog_pages}
        target: {type: AverageValue, averageValue: "1000"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: ocr}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: ocr}
  minReplicas: 1
  maxReplicas: 12
  metrics:
    - type: External
      external:
        metric: {name: pageline_backlog_pages}
        target: {type: AverageValue, averageValue: "200"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: publisher}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: publisher}
  minReplicas: 1
  maxReplicas: 12
  metrics:
    - type: External
      external:
        metric: {name: pageline_backlog_pages}
        target: {type: AverageValue, averageValue: "1000"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
