"""A typed client for the HTTP API."""

from pageline.client.jobs import Client
from pageline.client.operator import Operator
from pageline.errors import ApiError

__all__ = ["ApiError", "Client", "Operator"]
