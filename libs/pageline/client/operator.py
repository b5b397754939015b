"""An operator's calls."""

from dataclasses import asdict

from pageline.api import AddedMerchant, NewMerchant
from pageline.client.transport import Transport


class Operator(Transport):
    token_variable = "PAGELINE_OPERATOR_TOKEN"

    def add_merchant(self, merchant: NewMerchant) -> AddedMerchant:
        return self._json(AddedMerchant, "POST", "/v1/merchants", json=asdict(merchant))
