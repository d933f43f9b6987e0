from xml.etree import ElementTree

from crossberg.components.config_files import format_hadoop_xml, format_java_properties, read_settings
from crossberg.stack.runtime.log_excerpt import get_log_excerpt


def test_java_properties_escape_special_characters():
    assert format_java_properties({"a": "é \\\nb=😀"}) == "a=\\u00e9 \\\\\\nb\\=\\ud83d\\ude00\n"


def test_hadoop_xml_escapes_markup():
    value = "</value><name>é & co"
    assert [entry.findtext("value") for entry in ElementTree.fromstring(format_hadoop_xml({"a": value}))] == [value]


def test_read_settings_keeps_empty_values_and_equals_signs(tmp_path):
    (tmp_path / "settings").write_text("# why=so\n\na=\nb=c;d=e\n")
    assert read_settings(tmp_path / "settings") == {"a": "", "b": "c;d=e"}


def test_log_excerpt_omits_stack_frames_and_info_lines(tmp_path):
    lines = [
        "INFO hello",
        "java.net.BindException: in use",
        *["\tat a.b(C.java:1)"] * 50,
        "port 1",
        *["INFO stopping"] * 50,
    ]
    (tmp_path / "log").write_text("\n".join(lines))
    assert get_log_excerpt(tmp_path / "log").splitlines()[1:] == ["  java.net.BindException: in use", "  port 1"]
