import ipaddress
import os
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import grpc

StrPath = str | os.PathLike[str]


def is_loopback(address: str) -> bool:
    host = urlsplit(f"//{address}").hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def connect(
    address: str,
    tls: bool,
    authority: StrPath | None,
    certificate: StrPath | None,
    key: StrPath | None,
) -> grpc.Channel:
    options = [("grpc.max_receive_message_length", -1)]
    # A proxy named in the environment would read whatever is not encrypted.
    if not tls or is_loopback(address):
        options.append(("grpc.enable_http_proxy", 0))
    if not tls:
        return grpc.insecure_channel(address, options)
    # gRPC's own list of authorities lacks a hospital's.
    files = (authority or ssl.get_default_verify_paths().cafile, key or certificate, certificate)
    pems = (Path(file).read_bytes() if file else None for file in files)
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems), options)
