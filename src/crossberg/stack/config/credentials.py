"""The standard cloud SDK credentials, for engines that are launched on an external catalog and storage."""

from collections.abc import Mapping
from pathlib import Path

# A launched JVM has a separate home directory, so it needs explicit paths to the user's files.
_DEFAULT_CREDENTIAL_FILES = {
    "AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials",
    "AWS_CREDENTIAL_PROFILES_FILE": ".aws/credentials",  # version 1 of the Java SDK
    "AWS_CONFIG_FILE": ".aws/config",
    "GOOGLE_APPLICATION_CREDENTIALS": ".config/gcloud/application_default_credentials.json",
}


def get_cloud_variables(environment: Mapping[str, str]) -> dict[str, str]:
    files = {
        name: str(Path.home() / file)
        for name, file in _DEFAULT_CREDENTIAL_FILES.items()
        if (Path.home() / file).is_file()
    }
    return files | {name: value for name, value in environment.items() if name.startswith(("AWS_", "GOOGLE_"))}
