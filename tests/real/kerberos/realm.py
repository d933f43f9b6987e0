"""A private Kerberos realm, served by MIT's KDC on loopback."""

import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from tenacity import retry, stop_after_delay, wait_fixed

from crossberg.stack.runtime.ports import find_free_ports

REALM = "CROSSBERG.TEST"
_CONFIG = """\
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_uri_lookup = false
dns_canonicalize_hostname = false
rdns = false
qualify_shortname = ""
udp_preference_limit = 1
[kdcdefaults]
kdc_listen = ""
kdc_tcp_listen = 127.0.0.1:{port}
[logging]
default = FILE:{directory}/kdc.log
[realms]
{realm} = {{
    kdc = 127.0.0.1:{port}
    database_name = {directory}/principals
    key_stash_file = {directory}/stash
}}
"""


@dataclass(frozen=True)
class Realm:
    directory: Path

    @property
    def config_file(self):
        return self.directory / "krb5.conf"

    def create_keytab(self, name, *principals):
        """Create `principals` with new keys, and return a keytab that has them. Earlier keytabs become invalid."""
        keytab = self.directory / f"{name}.keytab"
        for principal in principals:
            for query in (f"addprinc -randkey {principal}", f'ktadd -k "{keytab}" {principal}'):
                _run_command("/usr/sbin/kadmin.local", "-p", "admin", "-q", query)
        return keytab

    def create_ticket_cache(self, principal, keytab, cache, lifetime="10h"):
        """Run `kinit`, and return the value for KRB5CCNAME."""
        _run_command("kinit", "-k", "-t", keytab, "-c", cache, "-l", lifetime, principal)
        return f"FILE:{cache}"


@contextmanager
def start_realm(directory):
    """Start the KDC, and point the Kerberos variables of this process and its children at `directory`."""
    realm, (port,) = Realm(directory), find_free_ports(1)
    realm.config_file.write_text(_CONFIG.format(realm=REALM, port=port, directory=directory))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KRB5_CONFIG", str(realm.config_file))
        patch.setenv("KRB5_KDC_PROFILE", str(realm.config_file))
        patch.setenv("KRB5CCNAME", f"FILE:{directory}/no-ticket")
        patch.setenv("KRB5_CLIENT_KTNAME", f"FILE:{directory}/no-keytab")
        _run_command("/usr/sbin/kdb5_util", "create", "-s", "-P", "master-password")
        with subprocess.Popen(["/usr/sbin/krb5kdc", "-n"]) as kdc:
            try:
                _wait_for_port(port)
                yield realm
            finally:
                kdc.terminate()


@retry(stop=stop_after_delay(60), wait=wait_fixed(0.1), reraise=True)
def _wait_for_port(port):
    socket.create_connection(("127.0.0.1", port)).close()


def _run_command(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
