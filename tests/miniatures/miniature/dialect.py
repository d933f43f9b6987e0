from crossberg.engines.dialect import Dialect
from crossberg.plan import steps
from crossberg.plan.types import STRING


class Miniature(Dialect):
    QUOTE = "`"
    REPORTED_TYPES = {"text": "string", "bigint": "long", "real": "double"}  # noqa: RUF012
    REASONS = {"syntax": "syntax error", "missing": "no such table", "unsupported": "not supported"}  # noqa: RUF012
    UNRESOLVED_NAME = "no such (column|function)|has no column named"
    INVALID_USAGE = "more than one primary key"
    SERVER_LIMITS = {"statement this long": "the statement is longer than max-length"}  # noqa: RUF012

    def qualify_name(self, name, scene):
        return name

    def type_name(self, type_):
        return {"string": "text", "long": "bigint"}.get(str(type_), str(type_))

    def literal(self, value, type_):
        if value is None:
            return "NULL"
        return "'" + value.replace("'", "''") + "'" if type_ == STRING else repr(value)

    def spell(self, action, key, scene):
        """Render `action`, silently omitting partition specs, formats and sort orders."""
        if isinstance(action, steps.Create) and action.select_from:
            source = self.render_table(action.select_from, scene)
            return [f"CREATE TABLE {self.render_table(key, scene)} AS SELECT * FROM {source}"]
        if isinstance(action, steps.Create):
            columns = ", ".join(map(self.render_column, action.schema.fields))
            return [f"CREATE TABLE {self.render_table(key, scene)} ({columns})"]
        return self.common(action, key, scene)

    def render_inline_table(self, values, alias):
        outputs = (f"column{n} AS {self.quote_identifier(name)}" for n, name in enumerate(values.columns.names, 1))
        return f"(SELECT {', '.join(outputs)} FROM ({self.render_values(values)})) AS {alias}"

    def source(self, source, scene):
        at = f"__at{scene.get_snapshot(source.table, source.at).id}" if source.at else ""
        return self.render_table(source.table, scene) + at

    def metadata_table(self, key, name, scene):
        return f"{self.render_table(key, scene)}__{name}"

    def render_describe(self, source, columns, scene):
        return f"SELECT name, type FROM pragma_table_info('{self.source(source, scene)}')"

    def parse_schema(self, result):
        return super().parse_schema(type(result)(columns=[(name, type_.lower()) for name, type_ in result.rows]))
