"""The pynetdicom script that an integrator would write in place of `oculax cohort pacs`.

python bench/archive_peer.py PORT OUT

It keeps two associations busy, and saves each paired JPEG as it is, unchecked.
"""

import csv
import hashlib
import socket
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from typing import Any

from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pynetdicom import AE, _config, build_role, evt, sop_class

FIND = sop_class.StudyRootQueryRetrieveInformationModelFind
GET = sop_class.StudyRootQueryRetrieveInformationModelGet
STORED = {
    uid.OphthalmicAxialMeasurementsStorage: uid.ExplicitVRLittleEndian,
    uid.OphthalmicPhotography8BitImageStorage: uid.JPEGBaseline8Bit,
}


def associate(port: int, take: Callable[[Any], None]) -> Any:
    def store(event: Any) -> int:
        take(event.dataset)
        return 0

    entity = AE("OCULAX")
    entity.maximum_pdu_size = 0
    for context in ((FIND,), (GET,), *STORED.items()):
        entity.add_requested_context(*context)
    association = entity.associate(
        "127.0.0.1",
        port,
        ae_title="PACS",
        ext_neg=[build_role(stored, scp_role=True) for stored in STORED],
        evt_handlers=[(evt.EVT_C_STORE, store)],
    )
    association.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return association


def study_keys(study_uid: str = "") -> Dataset:
    keys = Dataset()
    keys.QueryRetrieveLevel, keys.StudyInstanceUID = "STUDY", study_uid
    return keys


def pull(port: int, modality: str, take: Callable[[Any], None]) -> None:
    associations = [associate(port, take) for _ in range(2)]
    query = study_keys()
    query.ModalitiesInStudy = modality
    studies = [one.StudyInstanceUID for _, one in associations[0].send_c_find(query, FIND) if one]

    def fetch(share: int) -> None:
        for study in studies[share::2]:
            list(associations[share].send_c_get(study_keys(study), GET))
        associations[share].release()

    associations[1].release()  # Orthanc may have dropped it during a long query.
    associations[1] = associate(port, take)
    with ThreadPoolExecutor() as pool:
        list(pool.map(fetch, range(2)))


def main(port: int, out: Path) -> None:
    _config.LOG_HANDLER_LEVEL = "none"
    lengths: dict[str, list[tuple[date, float]]] = defaultdict(list)
    rows = []

    def take_length(found: Any) -> None:
        eye = found.OphthalmicAxialMeasurementsRightEyeSequence[0]
        selected = eye.OpticalSelectedOphthalmicAxialLengthSequence[0]
        mm = selected.SelectedTotalOphthalmicAxialLengthSequence[0].OphthalmicAxialLength
        lengths[found.PatientID].append((date.fromisoformat(found.StudyDate), mm))

    def take_photo(found: Any) -> None:
        taken = date.fromisoformat(found.StudyDate)
        days, mm = min((abs((day - taken).days), mm) for day, mm in lengths[found.PatientID])
        if days <= 365:
            name = hashlib.sha256(found.SOPInstanceUID.encode()).hexdigest()[:24] + ".jpg"
            (out / name).write_bytes(get_frame(found.PixelData, 0))
            rows.append((name, hashlib.sha256(found.PatientID.encode()).hexdigest()[:24], mm))

    out.mkdir()
    pull(port, "OAM", take_length)
    pull(port, "OP", take_photo)
    with (out / "cohort.csv").open("w") as file:
        csv.writer(file).writerows([("image", "patient_id", "axial_length_mm"), *rows])


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
