"""A client of the oculax server, which does all the reading, checking and estimating.

with oculax.Client("127.0.0.1:50051") as client:
    print(client.predict("eye.jpg", age_years=54, sex="F"))
"""

from oculax.client import Client
from oculax.errors import OculaxError, Refusal
from oculax.estimates import Estimate, Explanation, to_frame
from oculax.photos import Photo
from oculax.tables import TableOptions

__all__ = [
    "Client",
    "Estimate",
    "Explanation",
    "OculaxError",
    "Photo",
    "Refusal",
    "TableOptions",
    "to_frame",
]
