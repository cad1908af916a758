"""scikit-learn's metadata routing, for `sample_weight`. Only its users reach this code."""

from __future__ import annotations

from typing import Any, TypeVar

_Self = TypeVar("_Self", bound="WeightRouting")


class WeightRouting:
    def get_metadata_routing(self) -> Any:
        """Return a copy of the requests that tell a Pipeline or search where to pass weights."""
        from sklearn.utils import metadata_routing

        if "_metadata_request" in vars(self):  # `clone` copies this attribute.
            return metadata_routing.get_routing_for_object(self._metadata_request)
        requests = metadata_routing.MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            if hasattr(self, method):
                getattr(requests, method).add_request(param="sample_weight", alias=None)
        return requests

    def set_fit_request(self: _Self, *, sample_weight: bool | str | None) -> _Self:
        """Ask for weights in `fit`, decline them, or take them under another name."""
        return self._request("fit", sample_weight)

    def set_score_request(self: _Self, *, sample_weight: bool | str | None) -> _Self:
        """The same for `score`."""
        return self._request("score", sample_weight)

    def _request(self: _Self, method: str, alias: bool | str | None) -> _Self:
        requests = self.get_metadata_routing()
        getattr(requests, method).add_request(param="sample_weight", alias=alias)
        self._metadata_request: Any = requests
        return self
