from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal
from warnings import warn

from oculax import tables
from oculax.channel import StrPath, connect, is_loopback
from oculax.errors import OculaxError, Refusal, translated
from oculax.estimates import Estimate, Explanation
from oculax.photos import Photo, Source, completed, expanded
from oculax.v1 import (
    common_pb2,
    fundus_pb2,
    fundus_pb2_grpc,
    models_pb2,
    models_pb2_grpc,
    myopia_pb2,
    myopia_pb2_grpc,
)

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

Result = Estimate | OculaxError


class Client:
    """A connection to `oculax serve`, which threads may share.

    `tls` trusts the system's authorities, and `authority` one PEM file instead. `certificate` and
    `key` are this client's own. `timeout` is in seconds, for each call but `predict_many`.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        token: str | None = None,
        tls: bool = False,
        authority: StrPath | None = None,
        certificate: StrPath | None = None,
        key: StrPath | None = None,
        timeout: float | None = 300,
    ) -> None:
        if "://" in address:
            raise ValueError("Give the server's gRPC address, as HOST:PORT.")
        tls = bool(tls or authority or certificate)
        if token and not tls and not is_loopback(address):
            raise ValueError(
                "A token goes beyond this machine only over TLS. Set tls or authority."
            )
        self._channel = connect(address, tls, authority, certificate, key)
        self._fundus = fundus_pb2_grpc.FundusStub(self._channel)
        self._metadata = [("authorization", f"Bearer {token.strip()}")] if token else []
        self._timeout = timeout

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def models(self) -> list[models_pb2.LoadedModel]:
        stub = models_pb2_grpc.ModelsStub(self._channel)
        return list(self._call(stub.List, models_pb2.ListModelsRequest()).models)

    def predict(
        self,
        photo: Source,
        *,
        age_years: float | None = None,
        sex: str | None = None,
        eye: str | None = None,
        **fields: Any,
    ) -> Estimate:
        """Raises a Refusal if the photo gets no length. `fields` are PredictRequest's others."""
        photo = completed(photo, age_years, sex, eye)
        request = fundus_pb2.PredictRequest(**{"preview": True} | photo.fields() | fields)
        return Estimate.of(self._call(self._fundus.Predict, request, photo.name), photo.name)

    def explain(
        self,
        photo: Source,
        *,
        age_years: float | None = None,
        sex: str | None = None,
        eye: str | None = None,
        baseline: Literal["black", "grey", "blurred"] = "black",
        **fields: Any,
    ) -> Explanation:
        """The same with a `heatmap`. `fields` are ExplainRequest's others, such as `steps`."""
        photo = completed(photo, age_years, sex, eye)
        own = {"preview": True, "baseline": f"BASELINE_{baseline.upper()}"}
        request = fundus_pb2.ExplainRequest(**own | photo.fields() | fields)
        return Explanation.of(self._call(self._fundus.Explain, request, photo.name), photo.name)

    def predict_many(
        self,
        photos: Source | Iterable[Source],
        *,
        age_years: float | None = None,
        sex: str | None = None,
        eye: str | None = None,
        progress: bool | None = None,
        **fields: Any,
    ) -> Iterator[Result]:
        """Streams photos and folders, and yields an Estimate or an error for each, in order.

        Files are read as the server has room. By default, the progress bar shows in a terminal
        or a notebook.
        """
        from tqdm.auto import tqdm

        if hasattr(photos, "columns") or any(getattr(v, "ndim", 0) for v in (age_years, sex, eye)):
            raise TypeError("For a table, make an oculax.Photo of each row.")
        sources: Iterable[Source] = expanded(photos)
        if not isinstance(photos, Iterator):  # The bar needs a count, but a generator may be long.
            sources = list(sources)
        each = (completed(photo, age_years, sex, eye) for photo in sources)
        results = self._stream(each, fundus_pb2.PredictRequest(**fields))
        total = len(sources) if isinstance(sources, list) else None
        hidden = None if progress is None else not progress
        return iter(tqdm(results, total=total, unit="photo", disable=hidden))

    def child(
        self, visits: pd.DataFrame | StrPath, **options: Unpack[tables.TableOptions]
    ) -> pd.DataFrame:
        """A row for each eye of each child, as `oculax child` writes it."""
        return self._assess("VIEW_WHOLE", visits, options)

    def risk(
        self, visits: pd.DataFrame | StrPath, **options: Unpack[tables.TableOptions]
    ) -> pd.DataFrame:
        """A row for each visit, as `oculax risk` writes it."""
        return self._assess("VIEW_RISK", visits, options)

    def elongation(
        self, visits: pd.DataFrame | StrPath, **options: Unpack[tables.TableOptions]
    ) -> pd.DataFrame:
        """A row for each period of each eye, as `oculax elongation` writes it."""
        return self._assess("VIEW_ELONGATION", visits, options)

    def _call(self, method: Any, request: Any, id: Any = "") -> Any:
        with translated(id):
            return method(request, metadata=self._metadata, timeout=self._timeout)

    def _assess(
        self, view: str, visits: pd.DataFrame | StrPath, options: tables.TableOptions
    ) -> pd.DataFrame:
        request = myopia_pb2.AssessTableRequest(table=tables.to_bytes(visits), view=view, **options)
        reply = self._call(myopia_pb2_grpc.MyopiaStub(self._channel).AssessTable, request)
        if reply.unread:
            warn(f"Columns not read: {reply.unread}. Name one with columns=.", stacklevel=3)
        return tables.from_csv(reply.csv, visits)

    def _stream(
        self, photos: Iterator[Photo], shared: fundus_pb2.PredictRequest
    ) -> Iterator[Result]:
        # For each photo in order: its name once it is sent, or else why it was not.
        awaited: deque[Any] = deque()
        failures: list[Exception] = []

        def requests() -> Iterator[fundus_pb2.PredictRequest]:
            try:
                for photo in photos:
                    request = _request(photo, shared)
                    awaited.append(request if isinstance(request, OculaxError) else photo.name)
                    if not isinstance(request, OculaxError):
                        yield request
            except Exception as failure:  # gRPC would hide it, and drop the answers on their way.
                failures.append(failure)

        replies = self._fundus.PredictStream(requests(), metadata=self._metadata)
        try:
            with translated():
                for reply in replies:
                    while isinstance(name := awaited.popleft(), OculaxError):
                        yield name
                    yield _result(reply, name)
            yield from awaited
        finally:
            replies.cancel()
        if failures:
            raise failures[0]


def _request(
    photo: Photo, shared: fundus_pb2.PredictRequest
) -> fundus_pb2.PredictRequest | OculaxError:
    try:
        request = fundus_pb2.PredictRequest(**photo.fields())
    except Refusal as refusal:
        return refusal
    except OSError as error:
        return OculaxError("FAILED", str(error), photo.name)
    request.MergeFrom(shared)
    return request


def _result(reply: fundus_pb2.Estimate, name: Any) -> Result:
    if not reply.HasField("refusal"):
        return Estimate.of(reply, name)
    reason = common_pb2.Refusal.Reason.Name(reply.refusal.reason)
    kind = OculaxError if reason in ("OVERLOADED", "FAILED") else Refusal
    return kind(reason, reply.refusal.message, name)
