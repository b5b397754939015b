"""A merchant's webhook."""

from pageline.api.webhooks import WebhookSecret, WebhookStatus
from pageline.client.transport import Transport

_PATH = "/v1/webhook"


class Webhooks(Transport):
    def set_webhook(self, url: str) -> WebhookSecret:
        """Another URL is a new endpoint, with a new secret and none of the earlier events."""
        return self._patiently(lambda: self._json(WebhookSecret, "PUT", _PATH, json={"url": url}))

    def webhook(self) -> WebhookStatus:
        return self._get(WebhookStatus, _PATH)

    def rotate_webhook_secret(self, overlap_seconds: int = 86400) -> WebhookSecret:
        """Not safe to repeat: a second rotation ends the first secret at once."""
        how = {"overlap_seconds": overlap_seconds}
        return self._json(WebhookSecret, "POST", f"{_PATH}/rotate", json=how)

    def remove_webhook(self) -> None:
        self._patiently(lambda: self._checked(self._http.delete(_PATH)))
