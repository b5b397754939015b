apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  serviceName: pods
  podManagementPolicy: Parallel
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      # A service finishes the work in hand for up to 18 s, and then commits.
      terminationGracePeriodSeconds: 60
      containers:
        - name: service
          ports: [{name: metrics, containerPort: 9100}]
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          # Time to leave the Service's endpoints before the port closes.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          volumeMounts: [{name: state, mountPath: /var/lib/pageline}]
  # Not an emptyDir: a killed pod's successor must find its working folder and report it empty,
  # or batches stay open.
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
