# What differs between the services. every-service.yaml adds the rest.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: intake}
spec:
  replicas: 2
  selector: {matchLabels: {service: intake}}
  template:
    metadata: {labels: {service: intake}}
    spec:
      containers:
        - name: service
          args: [serve, intake]
          resources: {requests: {cpu: "500m", memory: 512Mi}, limits: {cpu: "2", memory: 2Gi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-intake}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: preprocessing}
spec:
  selector: {matchLabels: {service: preprocessing}}
  template:
    metadata: {labels: {service: preprocessing}}
    spec:
      containers:
        - name: service
          args: [serve, preprocessing]
          resources: {requests: {cpu: "1", memory: 1Gi}, limits: {cpu: "2", memory: 6Gi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-preprocessing}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ocr}
spec:
  selector: {matchLabels: {service: ocr}}
  template:
    metadata: {labels: {service: ocr}}
    spec:
      containers:
        - name: service
          args: [serve, ocr]
          resources: {requests: {cpu: "1", memory: 2Gi}, limits: {cpu: "2", memory: 6Gi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-ocr}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: validation}
spec:
  replicas: 1
  selector: {matchLabels: {service: validation}}
  template:
    metadata: {labels: {service: validation}}
    spec:
      containers:
        - name: service
          args: [serve, validation]
          resources: {requests: {cpu: "100m", memory: 256Mi}, limits: {cpu: "2", memory: 2Gi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-validation}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: publisher}
spec:
  selector: {matchLabels: {service: publisher}}
  template:
    metadata: {labels: {service: publisher}}
    spec:
      containers:
        - name: service
          args: [serve, publisher]
          resources: {requests: {cpu: "1", memory: 1Gi}, limits: {cpu: "2", memory: 6Gi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-publisher}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  replicas: 2
  selector: {matchLabels: {service: ledger}}
  template:
    metadata: {labels: {service: ledger}}
    spec:
      containers:
        - name: service
          args: [serve, ledger]
          resources: {requests: {cpu: "500m", memory: 512Mi}, limits: {cpu: "2", memory: 2Gi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-ledger}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cleanup}
spec:
  replicas: 1
  selector: {matchLabels: {service: cleanup}}
  template:
    metadata: {labels: {service: cleanup}}
    spec:
      containers:
        - name: service
          args: [serve, cleanup]
          resources: {requests: {cpu: "100m", memory: 256Mi}, limits: {cpu: "2", memory: 1Gi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-cleanup}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: monitor}
spec:
  replicas: 1
  selector: {matchLabels: {service: monitor}}
  template:
    metadata: {labels: {service: monitor}}
    spec:
      containers:
        - name: service
          args: [serve, monitor]
          resources: {requests: {cpu: "100m", memory: 256Mi}, limits: {cpu: "2", memory: 1Gi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-monitor}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: notifier}
spec:
  replicas: 1
  selector: {matchLabels: {service: notifier}}
  template:
    metadata: {labels: {service: notifier}}
    spec:
      containers:
        - name: service
          args: [serve, notifier]
          resources: {requests: {cpu: "100m", memory: 256Mi}, limits: {cpu: "2", memory: 1Gi}}
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: kafka-notifier}}]
