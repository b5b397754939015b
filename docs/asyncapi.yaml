asyncapi: 3.0.0
info:
  title: Pageline
  version: 0.1.0
  description: |
    Pageline's public Kafka topics. Read them with `isolation.level=read_committed`. On the topics
    that Pageline writes, all records of a merchant share one partition.

    A value is in Avro's single-object encoding or, with a schema registry set, in Confluent's
    framing. schemas.md describes both.
  license:
    name: Apache-2.0
defaultContentType: application/avro

servers:
  cluster:
    host: "{bootstrap}"
    protocol: kafka
    variables:
      bootstrap:
        description: The value of PAGELINE_KAFKA.
        default: 127.0.0.1:9092

channels:
  intake:
    address: pageline.intake
    description: Upstream asks Pageline to take in an object from a merchant's inbox. See upstream.md.
    bindings:
      kafka:
        topicConfiguration:
          cleanup.policy: [delete]
          retention.ms: 2592000000
    messages:
      IntakeEvent:
        headers:
          $ref: "#/components/schemas/intakeHeaders"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../schemas/intake-event.v1.avsc
        bindings:
          kafka:
            key:
              type: string
              description: Any.

  receipts:
    address: pageline.receipts
    description: The outcome of each intake event. See upstream.md.
    bindings:
      kafka:
        topicConfiguration:
          cleanup.policy: [delete]
          retention.ms: 2592000000
    messages:
      Receipt:
        headers:
          $ref: "#/components/schemas/outputHeaders"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../schemas/receipt.v1.avsc
        bindings:
          kafka:
            key:
              type: string
              description: MERCHANT/EVENT_ID. A part that could not be read is empty.

  ready:
    address: pageline.ready
    description: A job has a new revision, or is deleted. Each event replaces the last. See indexers.md.
    bindings:
      kafka:
        topicConfiguration:
          cleanup.policy: [compact]
          min.compaction.lag.ms: 604800000
    messages:
      ReadyEvent:
        headers:
          $ref: "#/components/schemas/outputHeaders"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../schemas/ready-event.v1.avsc
        bindings:
          kafka:
            key:
              type: string
              description: MERCHANT/JOB_ID

  dead-letter:
    address: pageline.dead-letter
    description: A job was rejected or failed, or an intake event was refused. See reasons.md.
    bindings:
      kafka:
        topicConfiguration:
          cleanup.policy: [delete]
          retention.ms: -1
    messages:
      DeadLetter:
        headers:
          $ref: "#/components/schemas/outputHeaders"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../schemas/dead-letter.v1.avsc
        bindings:
          kafka:
            key:
              type: string
              description: MERCHANT/JOB_ID. A part that is not known is empty.

  job-state:
    address: pageline.job-state
    description: The whole state of a job, after each change. See concepts.md.
    bindings:
      kafka:
        topicConfiguration:
          cleanup.policy: [compact]
          min.compaction.lag.ms: 604800000
    messages:
      Job:
        headers:
          $ref: "#/components/schemas/outputHeaders"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../schemas/job.v1.avsc
        bindings:
          kafka:
            key:
              type: string
              description: MERCHANT/JOB_ID

  audit:
    address: pageline.audit
    description: Each merchant's audit trail.
    bindings:
      kafka:
        topicConfiguration:
          cleanup.policy: [delete]
          retention.ms: -1
    messages:
      AuditRecord:
        headers:
          $ref: "#/components/schemas/outputHeaders"
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema:
            $ref: ../schemas/audit-record.v1.avsc
        bindings:
          kafka:
            key:
              type: string
              description: MERCHANT

operations:
  receive-intake:
    action: receive
    channel:
      $ref: "#/channels/intake"
  send-receipts:
    action: send
    channel:
      $ref: "#/channels/receipts"
  send-ready:
    action: send
    channel:
      $ref: "#/channels/ready"
  send-dead-letter:
    action: send
    channel:
      $ref: "#/channels/dead-letter"
  send-job-state:
    action: send
    channel:
      $ref: "#/channels/job-state"
  send-audit:
    action: send
    channel:
      $ref: "#/channels/audit"

components:
  schemas:
    intakeHeaders:
      type: object
      properties:
        traceparent:
          type: string
          description: W3C trace context, which the job's spans continue.
        __value_schema_id:
          type: string
          format: binary
          description: Confluent's schema id or GUID, for a value that has no prefix.
    outputHeaders:
      type: object
      properties:
        pageline-schema:
          type: string
          pattern: "^[0-9]+:[0-9a-f]{16}$"
          description: On a value in Confluent's framing, its schema's id and Avro fingerprint.
