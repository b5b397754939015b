"""A Kafka node that requires TLS, a client certificate and SASL, and denies what no ACL allows."""

import re
import secrets
import subprocess

from confluent_kafka import admin as kafka

from pageline.local.broker import Broker
from tests.outside import QUIET


class SecuredBroker(Broker):
    def __init__(self, folder):
        super().__init__(folder)
        self.password = secrets.token_hex(8)
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", self.key, "-out", self.certificate]
        subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
        (folder / "both.pem").write_text(self.key.read_text() + self.certificate.read_text())

    def command(self, node=0):
        java, *rest = super().command(node)
        return [java, "-Dorg.slf4j.simpleLogger.log.kafka.authorizer.logger=info", *rest]

    def _properties(self, node, storage):
        plain = super()._properties(node, storage)
        listener, security = "listener.name.sasl_ssl", "org.apache.kafka.common.security"
        login = f'username="admin" password="{self.password}" user_admin="{self.password}"'
        return plain | {
            "listeners": plain["listeners"].replace("PLAINTEXT", "SASL_SSL"),
            "advertised.listeners": plain["advertised.listeners"].replace("PLAINTEXT", "SASL_SSL"),
            "listener.security.protocol.map": "SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "SASL_SSL",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
            "sasl.mechanism.inter.broker.protocol": "PLAIN",
            f"{listener}.plain.sasl.jaas.config": (
                f"{security}.plain.PlainLoginModule required {login};"
            ),
            f"{listener}.scram-sha-256.sasl.jaas.config": (
                f"{security}.scram.ScramLoginModule required;"
            ),
            f"{listener}.ssl.client.auth": "required",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._folder / "both.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:admin;User:ANONYMOUS",  # The controller's listener has no login.
            "broker.session.timeout.ms": 60_000,
        }

    def settings(self, user):
        return {
            "PAGELINE_KAFKA": self.address,
            "PAGELINE_KAFKA_CA": str(self.certificate),
            "PAGELINE_KAFKA_CERTIFICATE": str(self.certificate),
            "PAGELINE_KAFKA_KEY": str(self.key),
            "PAGELINE_KAFKA_SASL": "PLAIN" if user == "admin" else "SCRAM-SHA-256",
            "PAGELINE_KAFKA_USERNAME": user,
            "PAGELINE_KAFKA_PASSWORD": self.password,
        }

    def options(self, user):
        """For confluent-kafka."""
        return QUIET | {
            "bootstrap.servers": self.address,
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self.certificate),
            "ssl.certificate.location": str(self.certificate),
            "ssl.key.location": str(self.key),
            "sasl.mechanism": self.settings(user)["PAGELINE_KAFKA_SASL"],
            "sasl.username": user,
            "sasl.password": self.password,
            "reconnect.backoff.max.ms": 300,
        }

    def admit(self, acls, prefix):
        admin = kafka.AdminClient(self.options("admin"))
        admin.list_topics(timeout=150)
        scram = kafka.ScramCredentialInfo(kafka.ScramMechanism.SCRAM_SHA_256, 4096)
        users = [
            kafka.UserScramCredentialUpsertion(user, scram, self.password.encode())
            for user in {acl[0] for acl in acls}
        ]
        for made in admin.alter_user_scram_credentials(users).values():
            made.result()
        for made in admin.create_acls([_binding(*acl, prefix) for acl in set(acls)]).values():
            made.result()


def _binding(user, operation, kind, name, prefix):
    return kafka.AclBinding(
        kafka.ResourceType[kind.upper().replace(" ", "_")],
        prefix + name.removesuffix("*"),
        kafka.ResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"],
        f"User:{user}",
        "*",
        kafka.AclOperation[re.sub("(?<=.)(?=[A-Z])", "_", operation).upper()],
        kafka.AclPermissionType.ALLOW,
    )
