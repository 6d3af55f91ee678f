"""DICOM photos and biometry as pydicom writes them, and an Orthanc to hold them."""

import io
import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import requests
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.sr.codedict import codes

HOST = "127.0.0.1"
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


def item(**tags: Any) -> Dataset:
    made = Dataset()
    for keyword, value in tags.items():
        if value is not None:
            setattr(made, keyword, value)
    return made


def coded(concept: Any) -> list[Dataset]:
    scheme = concept.scheme_designator
    return [
        item(CodeValue=concept.value, CodingSchemeDesignator=scheme, CodeMeaning=concept.meaning)
    ]


def composite(sop_class: str, modality: str, date: str, **tags: Any) -> Dataset:
    """In a study of its own, of a woman born in 1960, unless `tags` say otherwise."""
    defaults = {
        "SOPClassUID": sop_class,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "Modality": modality,
        "PatientName": "TESTNAME^ARCHIVE",
        "PatientBirthDate": "19600517",
        "PatientSex": "F",
        "Manufacturer": "Test",
        "ManufacturerModelName": modality,
        "DeviceSerialNumber": "1",
        "SoftwareVersions": "1",
    }
    defaults |= dict.fromkeys(("StudyDate", "ContentDate"), date)
    defaults |= dict.fromkeys(("StudyTime", "ContentTime"), "101500")
    defaults |= dict.fromkeys(("StudyID", "SeriesNumber", "InstanceNumber"), "1")
    defaults |= dict.fromkeys(("AccessionNumber", "ReferringPhysicianName"), "")
    made = item(**defaults | tags)
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return made


def photo(jpeg: bytes, eye: str, date: str, **tags: Any) -> Dataset:
    columns, rows = Image.open(io.BytesIO(jpeg)).size
    picture = {
        "ImageType": ["ORIGINAL", "PRIMARY", "", "COLOR"],
        "ImageLaterality": eye,
        "AcquisitionDateTime": f"{date}101500",
        "AnatomicRegionSequence": coded(codes.SCT.Eye),
        "AcquisitionDeviceTypeCodeSequence": coded(codes.SCT.FundusCamera),
        "SynchronizationFrameOfReferenceUID": "1.2.840.10008.15.1.1",
        "SynchronizationTrigger": "NO TRIGGER",
        "AcquisitionTimeSynchronized": "N",
        "PatientOrientation": ["L", "F"],
        "BurnedInAnnotation": "NO",
        "LossyImageCompression": "01",
        "LossyImageCompressionRatio": 10,
        "LossyImageCompressionMethod": "ISO_10918_1",
        "Rows": rows,
        "Columns": columns,
        "SamplesPerPixel": 3,
        "PhotometricInterpretation": "YBR_FULL_422",
        "PlanarConfiguration": 0,
        "BitsAllocated": 8,
        "BitsStored": 8,
        "HighBit": 7,
        "PixelRepresentation": 0,
        "PixelSpacing": [0.01, 0.01],
        "NumberOfFrames": 1,
        "FrameIncrementPointer": 0x00181063,
        "FrameTime": 0,
        "PixelData": encapsulate([jpeg]),
    }
    made = composite(uid.OphthalmicPhotography8BitImageStorage, "OP", date, **picture | tags)
    for unknown in [
        "PatientEyeMovementCommanded",
        "HorizontalFieldOfView",
        "RefractiveStateSequence",
        "PupilDilated",
        "EmmetropicMagnification",
        "IntraOcularPressure",
        "IlluminationTypeCodeSequence",
        "DetectorType",
        "LightPathFilterTypeStackCodeSequence",
        "ImagePathFilterTypeStackCodeSequence",
        "LensesCodeSequence",
    ]:
        setattr(made, unknown, None)
    made["PixelData"].VR, made["PixelData"].is_undefined_length = "OB", True
    made.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    return made


def measured_eye(mm: float, ultrasound: bool, lens: Any) -> Dataset:
    """Beside the selected length lies a failed scan, under the same tag."""
    check = [
        item(
            ReferencedSOPClassUID=uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
            ReferencedSOPInstanceUID=uid.generate_uid(),
            ReferencedFrameNumber=1,
        )
    ]
    source = item(
        OphthalmicAxialLengthDataSourceCodeSequence=coded(codes.DCM.MeasurementFromThisDevice),
        OphthalmicAxialLengthVelocity=1550.0 if ultrasound else None,
        SignalToNoiseRatio=None if ultrasound else 2.0,
        ObserverType="DEV" if ultrasound else None,
    )
    kind = "Ultrasound" if ultrasound else "Optical"
    scan = item(
        OphthalmicAxialLength=mm + 3,
        OphthalmicAxialLengthMeasurementModified="NO",
        ReferencedOphthalmicAxialLengthMeasurementQCImageSequence=check,
        **{f"{kind}OphthalmicAxialLengthMeasurementsSequence": [source]},
    )
    quality = item(
        ConceptNameCodeSequence=coded(codes.DCM.SignalToNoiseRatio),
        MeasurementUnitsCodeSequence=coded(codes.UCUM.NoUnits),
        NumericValue=100,
    )
    selected = item(
        OphthalmicAxialLength=mm,
        OphthalmicAxialLengthQualityMetricSequence=[quality],
        ReferencedOphthalmicAxialLengthMeasurementQCImageSequence=check,
    )
    if ultrasound:
        selected.OphthalmicAxialLengthSelectionMethodCodeSequence = coded(codes.DCM.MeanValueChosen)
    optical = [item(SelectedTotalOphthalmicAxialLengthSequence=[selected])]
    scans = item(
        OphthalmicAxialLengthMeasurementsType="TOTAL LENGTH",
        OphthalmicAxialLengthMeasurementsTotalLengthSequence=[scan],
    )
    return item(
        LensStatusCodeSequence=coded(lens),
        VitreousStatusCodeSequence=coded(codes.cid4232.VitreousOnly),
        PupilDilated="NO",
        # dciodvfy looks here for the condition of the selected total length.
        OphthalmicAxialLengthMeasurementsType=None if ultrasound else "TOTAL LENGTH",
        OphthalmicAxialLengthMeasurementsSequence=[scans],
        **{f"{kind}SelectedOphthalmicAxialLengthSequence": [selected] if ultrasound else optical},
    )


def by_eye(stem: str, right: Dataset | None, left: Dataset | None) -> dict[str, Any]:
    sides = {"Right": right, "Left": left}
    tags: dict[str, Any] = {f"{stem}{s}EyeSequence": [eye] for s, eye in sides.items() if eye}
    return tags | {"MeasurementLaterality": "B" if right and left else "R" if right else "L"}


def lengths(
    right: float | None,
    left: float | None,
    date: str,
    ultrasound: bool = False,
    lens: Any = codes.cid4231.CrystallineLens,
    **tags: Any,
) -> Dataset:
    eyes = [measured_eye(mm, ultrasound, lens) if mm else None for mm in (right, left)]
    tags = by_eye("OphthalmicAxialMeasurements", *eyes) | tags
    tags["OphthalmicAxialMeasurementsDeviceType"] = "ULTRASOUND" if ultrasound else "OPTICAL"
    if ultrasound:
        tags["OphthalmicUltrasoundMethodCodeSequence"] = coded(codes.DCM.UltrasoundImmersion)
    return composite(uid.OphthalmicAxialMeasurementsStorage, "OAM", date, **tags)


def keratometry(steep_mm: float, flat_mm: float, date: str, **tags: Any) -> Dataset:
    """The powers use an index of 1.332, as some instruments do."""
    steep, flat = (
        [item(RadiusOfCurvature=mm, KeratometricPower=332 / mm, KeratometricAxis=axis)]
        for mm, axis in ((steep_mm, 90.0), (flat_mm, 0.0))
    )
    eye = item(SteepKeratometricAxisSequence=steep, FlatKeratometricAxisSequence=flat)
    tags = by_eye("Keratometry", eye, eye) | tags
    return composite(uid.KeratometryMeasurementsStorage, "KER", date, **tags)


def autorefraction(sphere: float, cylinder: float, date: str, **tags: Any) -> Dataset:
    """Only the right eye has the cylinder."""
    astigmatism = [item(CylinderPower=cylinder, CylinderAxis=180.0)]
    eyes = item(SpherePower=sphere, CylinderSequence=astigmatism), item(SpherePower=sphere)
    tags = by_eye("Autorefraction", *eyes) | tags
    return composite(uid.AutorefractionMeasurementsStorage, "AR", date, **tags)


def encoded(dataset: Dataset) -> bytes:
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class FullOrthanc:
    """Orthanc with query, retrieval and DICOMweb. It answers only callers on loopback."""

    def __init__(self, folder: Path, **settings: Any) -> None:
        self.folder = folder
        self.port, web_port, self.move_port = free_port(), free_port(), free_port()
        self.root = f"http://{HOST}:{web_port}"
        self.addresses = {"dimse": f"PACS@{HOST}:{self.port}", "web": f"{self.root}/dicom-web"}
        self.session = requests.Session()
        self.session.trust_env = False
        folder.mkdir(parents=True, exist_ok=True)
        defaults = {
            "StorageDirectory": str(folder / "storage"),
            "IndexDirectory": str(folder / "index"),
            "Plugins": [str(PLUGIN)],
            "HttpPort": web_port,
            "RemoteAccessAllowed": False,
            "DicomAet": "PACS",
            "DicomPort": self.port,
            "DicomAlwaysAllowEcho": False,
            "DicomAlwaysAllowStore": False,
            "DicomCheckModalityHost": True,
            "SyncStorageArea": False,
            "SaveJobs": False,
            "DicomModalities": {"oculax": ["OCULAX", HOST, self.move_port]},
        }
        (folder / "orthanc.json").write_text(json.dumps(defaults | settings))

    def __enter__(self) -> Self:
        log = self.folder / "log"
        program = shutil.which("Orthanc", path="/usr/sbin:/usr/bin:/usr/local/sbin") or "Orthanc"
        with log.open("w") as file:
            self.process = subprocess.Popen([program, self.folder / "orthanc.json"], stderr=file)
        while "has started" not in log.read_text():
            if self.process.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.02)
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()
        self.process.terminate()
        self.process.wait()

    def call(self, method: str, path: str, **options: Any) -> Any:
        reply = self.session.request(method, self.root + path, **options)
        reply.raise_for_status()
        return reply

    def add(self, datasets: Iterable[Dataset]) -> list[str]:
        """Returns Orthanc's own name for each."""
        return [self.call("POST", "/instances", data=encoded(d)).json()["ID"] for d in datasets]

    def files_of(self, modality: str) -> list[bytes]:
        query = {"Level": "Instance", "Query": {"Modality": modality}}
        names = self.call("POST", "/tools/find", json=query).json()
        return [self.call("GET", f"/instances/{name}/file").content for name in names]
