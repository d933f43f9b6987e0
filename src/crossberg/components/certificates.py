"""Add a private certificate authority (CA) to those that this machine trusts."""

import hashlib
import os
import re
import ssl
from pathlib import Path
from tempfile import NamedTemporaryFile

from crossberg import directories

_PEM_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")


def create_ca_bundle(ca_file: Path) -> Path:
    """Return a cached PEM file with the certificates of `ca_file`, followed by those that this machine trusts.

    Raises:
        OSError: If `ca_file` cannot be read, or has no valid PEM certificate.
    """
    import certifi

    if not (private_certificates := _read_certificates(ca_file)):
        raise OSError("it has no PEM certificate")
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata="".join(private_certificates))
    system_files = os.environ.get("REQUESTS_CA_BUNDLE"), ssl.get_default_verify_paths().cafile, certifi.where()
    system_certificates = (
        certificate
        for file in system_files
        if file and Path(file).is_file()
        for certificate in _read_certificates(Path(file))
    )
    content = "".join(dict.fromkeys((*private_certificates, *system_certificates))).encode()
    bundle = directories.get_cache_directory() / "certificates" / f"{hashlib.sha256(content).hexdigest()[:16]}.pem"
    if not bundle.exists():
        bundle.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=bundle.parent, delete=False) as staging_file:
            staging_file.write(content)
        Path(staging_file.name).replace(bundle)
    return bundle


def _read_certificates(file: Path) -> list[str]:
    """Return each certificate in normalized PEM form. Other content, such as a private key, is omitted."""
    text = file.read_bytes().replace(b"\0", b"").decode("ascii", errors="ignore")  # also for UTF-16, or with a BOM
    return [
        "\n".join(("-----BEGIN CERTIFICATE-----", *body.split(), "-----END CERTIFICATE-----\n"))
        for body in _PEM_CERTIFICATE.findall(text)
    ]
