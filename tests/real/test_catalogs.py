"""The inspector against each catalog's real service, and the request validation of those services."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest
import requests
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ClientError
from pyiceberg.catalog import load_catalog

from crossberg.errors import StackError
from crossberg.inspector.facade import open_inspector
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.stack import StackSpec
from crossberg.stack.lifecycle import open_stack

pytestmark = pytest.mark.engines

COLUMNS = parse_columns("id int")
ROWS = pa.table({"id": pa.array([1, 2, 3], pa.int32())})
SERVER_CATALOGS = ["rest-sigv4", "glue-id"]


def create_config_fixture(catalog):
    @pytest.fixture(scope="module", name=catalog)
    def start_stack(tmp_path_factory):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CROSSBERG_STATE", str(tmp_path_factory.mktemp("state")))
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            with open_stack(StackSpec((), catalog=catalog), tmp_path_factory.mktemp("logs")) as stack:
                yield stack.catalog_config

    return start_stack


_hadoop, _rest, _glue = map(create_config_fixture, ["hadoop", *SERVER_CATALOGS])


@pytest.fixture
def catalog_config(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def inspector(catalog_config):
    with closing(open_inspector(catalog_config)) as opened:
        yield opened


def load_pyiceberg_catalog(catalog_config, **overrides):
    keys = {"client.access-key-id": "crossberg", "client.secret-access-key": "crossberg"}
    return load_catalog("test", **{"type": catalog_config.type, **keys, **catalog_config.properties, **overrides})


def to_local_path(location):
    return Path(location.removeprefix("file://"))


@pytest.mark.parametrize("catalog_config", ["hadoop", *SERVER_CATALOGS], indirect=True)
def test_namespace_is_created_once_and_dropped_with_its_tables(inspector):
    directory = inspector.create_namespace("once")
    inspector.perform_action(steps.Create(parse_columns("id int, v variant"), version=3), "once", "t")
    with pytest.raises(StackError, match="exists"):
        inspector.create_namespace("once")
    stored = inspector.inspect_table(inspector.load_entry("once", "t"))
    assert (stored.version, stored.schema.names, stored.catalog_entry.location) == (3, ("id", "v"), f"{directory}/t")
    assert inspector.load_entry("once", "absent") is None
    inspector.drop_namespace("once")
    assert (inspector.load_entry("once", "t"), to_local_path(directory).exists()) == (None, False)


@pytest.mark.parametrize("catalog_config", ["hadoop", *SERVER_CATALOGS], indirect=True)
def test_entry_includes_write_path_properties(inspector):
    inspector.create_namespace("paths")
    inspector.perform_action(steps.Create(COLUMNS, properties=(("write.data.path", "file:/shared"),)), "paths", "t")
    assert inspector.load_entry("paths", "t").parameters["write.data.path"] == "file:/shared"


@pytest.mark.parametrize("catalog_config", SERVER_CATALOGS, indirect=True)
def test_foreign_namespace_and_files_are_not_dropped(catalog_config, inspector, tmp_path):
    catalog = load_pyiceberg_catalog(catalog_config)
    catalog.create_namespace("other")
    catalog.create_table("other.t", ROWS.schema, f"file://{tmp_path}/other").append(ROWS)
    with pytest.raises(StackError, match=r"(?i)already ?exists"):
        inspector.create_namespace("other")
    with pytest.raises(StackError, match="did not create"):
        inspector.drop_namespace("other")
    inspector.create_namespace("owned")
    catalog.register_table("owned.t", catalog.load_table("other.t").metadata_location)
    inspector.drop_namespace("owned")
    assert ("owned",) not in catalog.list_namespaces()
    assert catalog.load_table("other.t").scan().to_arrow()["id"].to_pylist() == [1, 2, 3]


@pytest.mark.parametrize("catalog_config", SERVER_CATALOGS, indirect=True)
def test_inspector_commits_interoperate_with_pyiceberg(catalog_config, inspector):
    inspector.create_namespace("commits")
    inspector.perform_action(steps.Create(COLUMNS), "commits", "t")
    load_pyiceberg_catalog(catalog_config).load_table("commits.t").append(ROWS)
    inspector.perform_action(steps.EqualityDelete(steps.Rows(COLUMNS, ((2,),))), "commits", "t")
    assert inspector.inspect_table(inspector.load_entry("commits", "t")).rows == ((1,), (3,))
    snapshot = load_pyiceberg_catalog(catalog_config).load_table("commits.t").current_snapshot()
    assert snapshot.summary["total-equality-deletes"] == "1"


@pytest.mark.parametrize("catalog_config", ["hadoop"], indirect=True)
def test_hadoop_commit_increments_version_and_rejects_stale_base(inspector):
    metadata = to_local_path(inspector.create_namespace("numbers")) / "t/metadata"
    inspector.perform_action(steps.Create(COLUMNS), "numbers", "t")
    (metadata / "v1.metadata.json").rename(old := metadata / "v9.metadata.json")

    def commit_metadata():
        (new := metadata / "new.json").write_bytes(old.read_bytes())
        inspector.catalog.swap_metadata("numbers", "t", f"file://{old}", f"file://{new}")

    commit_metadata()
    assert to_local_path(inspector.load_entry("numbers", "t").metadata_location).name == "v10.metadata.json"
    assert (metadata / "version-hint.text").read_text() == "10"
    with pytest.raises(StackError, match="commit conflict"):
        commit_metadata()


@pytest.mark.parametrize("catalog_config", ["rest-sigv4"], indirect=True)
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"rest.sigv4-enabled": "false"}, "not signed"),
        ({"rest.signing-name": "execute-api"}, "another key, region or service"),
        ({"rest.signing-region": "eu-west-1"}, "another key, region or service"),
        ({"rest.access-key-id": "other"}, "another key, region or service"),
        ({"rest.secret-access-key": "other"}, "does not match"),
    ],
)
def test_rest_catalog_rejects_invalid_signature(catalog_config, overrides, message):
    with pytest.raises(StackError, match=message):
        open_inspector(replace(catalog_config, properties=catalog_config.properties | overrides)).load_entry(
            "default", "t"
        )


@pytest.mark.parametrize("catalog_config", ["rest-sigv4"], indirect=True)
def test_signature_covers_request_body(catalog_config):
    request = AWSRequest("POST", f"{catalog_config.properties['uri']}/v1/namespaces", data=b'{"namespace": ["signed"]}')
    SigV4Auth(Credentials("crossberg", "crossberg"), "glue", "us-east-1").add_auth(request)
    bodies = (request.data.replace(b"signed", b"forged"), request.data)
    assert [requests.post(request.url, body, headers=dict(request.headers)).status_code for body in bodies] == [
        403,
        200,
    ]


@pytest.mark.parametrize("catalog_config", ["glue-id"], indirect=True)
@pytest.mark.parametrize("catalog_id", ["", "123456789012"])
def test_glue_rejects_request_without_catalog_id(catalog_config, catalog_id):
    with pytest.raises(StackError, match="GetTable does not name the catalog"):
        open_inspector(
            replace(catalog_config, properties=catalog_config.properties | {"glue.id": catalog_id})
        ).load_entry("default", "t")


@pytest.mark.parametrize("catalog_config", ["glue-id"], indirect=True)
def test_glue_rejects_update_of_stale_version(catalog_config):
    glue = load_pyiceberg_catalog(catalog_config).glue
    table = {"DatabaseName": "default", "TableInput": {"Name": "raced"}}
    glue.create_table(**table)
    version = glue.get_table(DatabaseName="default", Name="raced")["Table"]["VersionId"]
    glue.update_table(**table, VersionId=version)
    with pytest.raises(ClientError, match="ConcurrentModificationException"):
        glue.update_table(**table, VersionId=version)
