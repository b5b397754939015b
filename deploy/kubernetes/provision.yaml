apiVersion: batch/v1
kind: Job
metadata: {name: provision}
spec:
  # A Job cannot be changed, so it goes when it is done, and the next apply runs it again.
  ttlSecondsAfterFinished: 300
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: service
          args: [provision, --wait, "180"]
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: "1", memory: 512Mi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-provision}}]
