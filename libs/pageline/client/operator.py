"""An operator's calls."""

from dataclasses import asdict
from urllib.parse import quote

from pageline.api import AddedMerchant, MerchantSettings
from pageline.client.transport import Transport


class Operator(Transport):
    token_variable = "PAGELINE_OPERATOR_TOKEN"

    def add_merchant(self, merchant: MerchantSettings) -> AddedMerchant:
        return self._json(AddedMerchant, "POST", "/v1/merchants", json=asdict(merchant))

    def merchants(self) -> list[MerchantSettings]:
        return self._get(list[MerchantSettings], "/v1/merchants")

    def change_merchant(self, name: str, **changes: object) -> MerchantSettings:
        path = f"/v1/merchants/{quote(name, safe='')}"
        return self._json(MerchantSettings, "PATCH", path, json=changes)
