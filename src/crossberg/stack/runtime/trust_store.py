"""Make a launched JVM trust the user's certificate authorities, in addition to those of its JDK."""

import subprocess
from pathlib import Path

from crossberg.artifacts import compile_sources, get_jdk_home
from crossberg.components.backends import CA_BUNDLE
from crossberg.engines.description import SHARED_JAVA, Site
from crossberg.errors import StackError


def prepare_trust_store(site: Site, jdk: int) -> tuple[str, ...]:
    """Write a trust store to the directory of `site` if the catalog has a CA, and return the JVM options for it."""
    if not (ca_bundle := site.lake.properties.get(CA_BUNDLE)) or site.withholds_credentials:
        return ()
    trust_store: Path = site.folder / "truststore.jks"
    jar = compile_sources(jdk, (SHARED_JAVA / "TrustStore.java",), ())
    java = subprocess.run(
        [
            get_jdk_home(jdk) / "bin/java",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            jar,
            "crossberg.TrustStore",
            ca_bundle,
            trust_store,
        ],
        capture_output=True,
        text=True,
    )
    if java.returncode:
        raise StackError(f"JDK {jdk} cannot import the certificates of {ca_bundle}:\n{java.stderr}")
    return f"-Djavax.net.ssl.trustStore={trust_store}", "-Djavax.net.ssl.trustStoreType=JKS"
