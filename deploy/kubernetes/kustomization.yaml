# Set the image and the addresses here. docs/deployment.md lists the secrets to make first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pageline
labels:
  - {pairs: {app.kubernetes.io/name: pageline}, includeSelectors: true}
images:
  - {name: pageline, newName: registry.example.com/pageline, newTag: 0.1.0}
configMapGenerator:
  - name: settings
    literals:
      - PAGELINE_KAFKA=kafka.example.com:9093
      - PAGELINE_KAFKA_CA=/run/secrets/pageline/kafka_ca
      - PAGELINE_KAFKA_SASL=SCRAM-SHA-512
      - PAGELINE_PARTITIONS=12
      - PAGELINE_REPLICATION=3
      - PAGELINE_MIN_IN_SYNC=2
      - PAGELINE_STORE=s3://pageline
      - PAGELINE_S3_ENDPOINT=https://s3.example.com
      - PAGELINE_S3_ACCESS_KEY_FILE=/run/secrets/pageline/s3_access_key
      - PAGELINE_S3_SECRET_KEY_FILE=/run/secrets/pageline/s3_secret_key
      - PAGELINE_MASTER_KEY_FILE=/run/secrets/pageline/master_key
      - PAGELINE_STATE_DIR=/var/lib/pageline/state
      - PAGELINE_HOST=0.0.0.0
      - PAGELINE_METRICS_PORT=9100
      # The default is the node's CPU count, whatever the pod's limit.
      - PAGELINE_WORKERS=1
resources: [services.yaml, provision.yaml, network.yaml, autoscaling.yaml]
patches:
  - {path: every-pod.yaml, target: {kind: StatefulSet}}
  - {path: every-pod.yaml, target: {kind: Job}}
  - {path: every-service.yaml, target: {kind: StatefulSet}}
