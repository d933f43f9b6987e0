"""Find and map every table in a query, or in a statement that changes rows.

This works on tokens, since sqlglot cannot parse all of each engine's SQL. `parser_check` verifies the result.
"""

from dataclasses import dataclass, field
from typing import Literal

from crossberg.language.sql.mapper import StatementMapper, TableReference
from crossberg.language.sql.names import Name
from crossberg.plan.template import NameSlot, Part, Placeholder
from crossberg.plan.types import Struct

type Operation = Literal["insert", "overwrite", "update", "delete", "merge"]

_QUERY_STARTS = ("SELECT", "WITH", "VALUES", "TABLE", "FROM")
_SET_OPERATORS = frozenset({"UNION", "INTERSECT", "EXCEPT", "MINUS"})
_NOT_ALIASES = _SET_OPERATORS | frozenset(
    {
        *("WHERE", "GROUP", "HAVING", "ORDER", "SORT", "CLUSTER", "DISTRIBUTE", "WINDOW", "QUALIFY", "LIMIT"),
        *("OFFSET", "FETCH", "SELECT", "SET", "WITH", "ON", "USING", "WHEN", "JOIN", "INNER", "LEFT", "RIGHT"),
        *("FULL", "CROSS", "NATURAL", "SEMI", "ANTI", "OUTER", "APPLY", "LATERAL", "TABLESAMPLE", "PIVOT"),
        *("UNPIVOT", "MATCH_RECOGNIZE", "FROM", "TABLE", "INSERT", "INTO"),
    }
)
_FUNCTIONS_WITH_FROM = frozenset({"EXTRACT", "SUBSTRING", "SUBSTR", "TRIM", "OVERLAY"})
_WORDS_AFTER_WITH = frozenset(
    {
        *("TIME", "LOCAL", "ORDINALITY", "ROLLUP", "CUBE", "TIES", "DATA", "NO", "COUNT", "UNIQUE", "WRAPPER"),
        *("ARRAY", "CONDITIONAL", "UNCONDITIONAL", "UNMATCHED"),
    }
)
# These produce rows from their arguments alone.
_TABLE_FUNCTIONS = frozenset(
    {
        *("unnest", "explode", "explode_outer", "posexplode", "posexplode_outer", "inline", "inline_outer", "stack"),
        *("range", "json_tuple", "parse_url_tuple", "json_table", "variant_explode", "variant_explode_outer"),
    }
)
_ICEBERG_FUNCTIONS = frozenset({"bucket", "truncate", "years", "months", "days", "hours", "iceberg_version"})
# The built-in functions that evaluate a name, call Java or read a file.
_UNSAFE_FUNCTIONS = frozenset({"identifier", "reflect", "reflect2", "try_reflect", "java_method", "in_file"})
_WRITE_CLAUSES: dict[str, Operation] = {
    "INSERT INTO": "insert",
    "INSERT OVERWRITE": "overwrite",
    "DELETE FROM": "delete",
    "MERGE INTO": "merge",
    "UPDATE": "update",
}


@dataclass(frozen=True)
class WriteTarget:
    reference: TableReference
    operation: Operation
    end: int  # the index of the token after its name


@dataclass
class _Scope:
    parent: _Scope | None = None
    common_tables: set[str] = field(default_factory=set)
    # By the name that qualifies its columns. None for an alias or a common table, which keep their names.
    relations: dict[str, TableReference | None] = field(default_factory=dict)

    def list_enclosing(self) -> list[_Scope]:
        return [self, *(self.parent.list_enclosing() if self.parent else ())]


def map_relations(
    mapper: StatementMapper, end: int | None = None, table: TableReference | None = None
) -> WriteTarget | None:
    """Map the tables from the cursor up to `end`, and return the one that the statement writes to.

    Args:
        table: A table whose name may qualify the columns, as in the WHERE clause of a procedure.
    """
    scanner = _Scanner(mapper)
    scope = _Scope(relations={table.relation.name: table} if table else {})
    scanner.scan_range(len(mapper.tokens) if end is None else end, scope, is_outermost=True)
    scanner.map_qualifiers()
    return scanner.target


class _Scanner:
    def __init__(self, mapper: StatementMapper) -> None:
        self._mapper = mapper
        self._columns: list[tuple[_Scope, int, Name]] = []  # each dotted name, and the index of its first token
        self.target: WriteTarget | None = None

    def scan_range(
        self, end: int, scope: _Scope, function: str = "", is_from_clause: bool = False, is_outermost: bool = False
    ) -> None:
        """Scan up to token `end`. `function` is the word before the enclosing bracket."""
        mapper = self._mapper
        while mapper.index < end:
            keyword, following = mapper.peek_keyword(), mapper.peek_keyword(1)
            if function and (parameters := self._read_lambda_parameters()):
                scope = _Scope(scope, relations=dict.fromkeys(parameters))
            elif keyword in {"(", "["}:
                self._scan_brackets(scope)
            elif keyword == "," and is_from_clause:
                mapper.index += 1
                self._read_relation(scope)
            elif not mapper.is_at_name() or mapper.peek_keyword(-1) == ".":
                mapper.index += 1
            elif (following == "." and mapper.is_at_name(2)) or (following == "." and mapper.peek_keyword(2) == "*"):
                self._read_dotted_name(scope)
            elif following == "(" and mapper.peek_token().text.lower() in _UNSAFE_FUNCTIONS:
                raise mapper.create_error(f"{mapper.peek_token().text}() could reach any table or file")
            elif mapper.accept("IS DISTINCT FROM", "IS NOT DISTINCT FROM"):
                continue
            elif is_outermost and self._read_target(scope):
                is_from_clause = False
            elif keyword == "FROM" and function in _FUNCTIONS_WITH_FROM:
                mapper.index, function = mapper.index + 1, ""
            elif mapper.accept("FROM", "JOIN", "CROSS APPLY", "OUTER APPLY"):
                self._read_relation(scope)
                is_from_clause = True
            elif keyword == "TABLE" and following not in {",", ")", "AS", "FROM"}:
                mapper.index += 1
                self._read_table(scope, may_be_function=False)
            elif mapper.accept("LATERAL VIEW"):
                self._read_lateral_view(scope)
            elif keyword == "WITH":
                self._read_with_clause(scope)
            elif mapper.is_at("INTO", "INSERT OVERWRITE"):
                raise mapper.create_error("a statement must write to one table, named at its start")
            elif keyword == "USING" and following != "(":
                raise mapper.create_error("USING runs a script here, which could reach any table or file")
            else:
                if following != ",":
                    is_from_clause &= not self._is_at_list_clause()
                    function = "" if keyword == "SELECT" else function
                if keyword in _SET_OPERATORS and mapper.peek_keyword(-1) != "*":
                    scope = _Scope(scope.parent, scope.common_tables)
                mapper.index += 1

    def _read_lambda_parameters(self) -> list[str]:
        """Read `x ->` or `(x, y) ->`, if that comes next. The names hide tables of the same name."""
        mapper = self._mapper
        length = mapper.closers.get(mapper.index, mapper.index) - mapper.index + 1
        if mapper.peek_keyword(-1) not in {"(", ","} or (
            mapper.peek_keyword(length),
            mapper.peek_keyword(length + 1),
        ) != ("-", ">"):
            return []
        names = mapper.read_bracketed_list(mapper.read_name) if mapper.is_at("(") else [mapper.read_name()]
        return [name.lower() for name in names]

    def _is_at_list_clause(self) -> bool:
        """Return whether a clause starts in which a comma no longer separates tables."""
        mapper = self._mapper
        keyword = mapper.peek_keyword()
        return (
            keyword == "SELECT"
            or (keyword in {"GROUP", "ORDER", "SORT", "CLUSTER", "DISTRIBUTE"} and mapper.peek_keyword(1) == "BY")
            or (keyword == "WINDOW" and mapper.peek_keyword(2) == "AS")
            or (keyword == "LIMIT" and mapper.peek_token(1).kind == "number")
            or (keyword == "VALUES" and mapper.peek_keyword(-1) in {*_SET_OPERATORS, "ALL", "DISTINCT"})
            or bool(mapper.is_at("WHEN MATCHED", "WHEN NOT MATCHED"))
        )

    def _scan_brackets(self, scope: _Scope) -> None:
        mapper = self._mapper
        end, function = mapper.closers[mapper.index], mapper.peek_keyword(-1)
        mapper.index += 1
        self.scan_range(end, _Scope(scope), function)
        mapper.index = end + 1

    def _read_target(self, scope: _Scope) -> bool:
        mapper = self._mapper
        if self.target or (mapper.index and mapper.peek_keyword(-1) != ")" and mapper.is_at("UPDATE")):
            return False
        if not (clause := mapper.accept(*_WRITE_CLAUSES)):
            return False
        operation = _WRITE_CLAUSES[clause]
        if operation == "overwrite" and mapper.is_at("DIRECTORY", "LOCAL DIRECTORY"):
            raise mapper.create_error("INSERT OVERWRITE DIRECTORY would write outside the scenario's tables")
        if clause.startswith("INSERT") and mapper.is_at_name(1):
            mapper.accept("TABLE")
        reference = mapper.read_table_reference()
        if reference.slot.metadata_table or (reference.slot.source.at and reference.slot.source.at.kind != "branch"):
            raise mapper.create_error("a statement can write only to a table or a branch", mapper.index - 1)
        self.target = WriteTarget(reference, "overwrite" if mapper.is_at("REPLACE") else operation, mapper.index)
        if not clause.startswith("INSERT"):
            self._read_alias(scope, reference.relation.name, reference)
        if operation == "merge":
            mapper.expect("USING")
            self._read_relation(scope)
        return True

    def _read_relation(self, scope: _Scope) -> None:
        """Read one item of a FROM clause, with its alias."""
        mapper = self._mapper
        if mapper.is_at("LATERAL") and mapper.peek_keyword(1) != ".":
            mapper.index += 1
        if mapper.is_at("("):
            self._read_bracketed_relation(scope)
        elif (
            mapper.is_at("TABLE ( SEQUENCE (")
            and mapper.closers[mapper.index + 1] == mapper.closers[mapper.index + 3] + 1
        ):
            mapper.index += 1
            self._scan_brackets(scope)
            self._read_alias(scope)
        elif mapper.is_at("VALUES") and mapper.peek_keyword(1) != "." and not mapper.is_at_name(1):
            mapper.index += 1
            mapper.read_list(lambda: self._read_inline_row(scope))
            self._read_alias(scope)
        else:
            self._read_table(scope, may_be_function=True)

    def _read_inline_row(self, scope: _Scope) -> None:
        mapper = self._mapper
        mapper.accept("-")
        if mapper.is_at("("):
            self._scan_brackets(scope)
        elif mapper.peek_token().kind in {"number", "string"} or mapper.is_at("NULL", "TRUE", "FALSE"):
            mapper.index += 1
        else:
            raise mapper.create_syntax_error("a row in brackets")

    def _read_bracketed_relation(self, scope: _Scope) -> None:
        mapper = self._mapper
        if mapper.peek_keyword(1) in _QUERY_STARTS and mapper.peek_keyword(2) != ".":
            self._scan_brackets(scope)
        else:  # a join in brackets, whose tables belong to the same scope
            end = mapper.closers[mapper.index]
            mapper.index += 1
            self._read_relation(scope)
            self.scan_range(end, _Scope(scope.parent, set(scope.common_tables), scope.relations), is_from_clause=True)
            mapper.index = end + 1
        self._read_alias(scope)

    def _read_table(self, scope: _Scope, may_be_function: bool) -> None:
        mapper = self._mapper
        start = mapper.index
        if not mapper.is_at_name():
            raise mapper.create_syntax_error("the name of a table")
        name = tuple(part.lower() for part in mapper.read_path())
        if may_be_function and mapper.is_at("("):
            if len(name) > 1 or name[0] not in _TABLE_FUNCTIONS:
                raise mapper.create_error(f"the table function {'.'.join(name)}() could reach any table or file", start)
            self._scan_brackets(scope)
            mapper.accept("WITH ORDINALITY")
            self._read_alias(scope)
        elif len(name) == 1 and any(name[0] in outer.common_tables for outer in scope.list_enclosing()):
            self._read_alias(scope, name[0])
        else:
            mapper.index = start
            reference = mapper.read_table_reference()
            mapper.builder.validate_view(reference.relation.key)
            suffix = reference.slot.metadata_table
            self._read_alias(scope, name[-1] if suffix else reference.relation.name, reference)

    def _read_alias(self, scope: _Scope, name: str = "", reference: TableReference | None = None) -> None:
        """Register the relation under its alias, or else under `name`."""
        mapper = self._mapper
        if mapper.accept("TABLESAMPLE"):
            mapper.accept("BERNOULLI", "SYSTEM")
            if mapper.is_at("("):
                self._scan_brackets(scope)
        is_keyword = mapper.peek_keyword() in _NOT_ALIASES and mapper.peek_keyword(1) != ","
        if mapper.accept("AS") or (mapper.is_at_name() and not is_keyword):
            scope.relations[mapper.read_name().lower()] = None
        elif name:
            scope.relations[name] = reference

    def _read_lateral_view(self, scope: _Scope) -> None:
        mapper = self._mapper
        mapper.accept("OUTER")
        if not mapper.is_at_name() or mapper.peek_keyword(1) != "(":
            raise mapper.create_syntax_error("a function")
        self._read_table(scope, may_be_function=True)
        if mapper.accept("AS") or mapper.peek_keyword(-2) == "AS":
            if mapper.peek_keyword(-1) == "AS" or mapper.accept(","):
                mapper.read_list(mapper.read_name)
            if mapper.is_at("."):
                raise mapper.create_syntax_error("the name of a column")

    def _read_with_clause(self, scope: _Scope) -> None:
        mapper = self._mapper
        mapper.index += 1
        is_recursive = mapper.is_at_name(1) and mapper.peek_keyword(1) != "AS" and bool(mapper.accept("RECURSIVE"))
        if mapper.peek_keyword() in _WORDS_AFTER_WITH and not self._is_at_common_table():
            return

        def read_common_table() -> None:
            if not self._is_at_common_table():
                raise mapper.create_syntax_error("a common table expression")
            name = mapper.read_name().lower()
            if is_recursive:
                scope.common_tables.add(name)
            if not mapper.is_at("AS"):
                mapper.read_bracketed_list(mapper.read_name)
            mapper.expect("AS")
            self._scan_brackets(scope)
            scope.common_tables.add(name)

        mapper.read_list(read_common_table)

    def _is_at_common_table(self) -> bool:
        mapper = self._mapper
        offset = mapper.closers.get(mapper.index + 1, mapper.index) - mapper.index + 1
        return mapper.is_at_name() and (mapper.peek_keyword(offset), mapper.peek_keyword(offset + 1)) == ("AS", "(")

    def _read_dotted_name(self, scope: _Scope) -> None:
        mapper = self._mapper
        start, name = mapper.index, [mapper.read_name().lower()]
        while mapper.is_at(".") and (mapper.is_at_name(1) or mapper.peek_keyword(1) == "*"):
            mapper.index += 1
            name.append(mapper.read_token().text.lower())
        if not mapper.is_at("("):
            self._columns.append((scope, start, tuple(name)))
        elif len(name) <= 3 and name[-2] == "system" and name[-1] in _ICEBERG_FUNCTIONS:
            mapper.replace_tokens(start, Placeholder("catalog"), f".system.{name[-1]}")
        else:
            raise mapper.create_error(f"the function {'.'.join(name)}() is defined outside the scenario", start)

    def map_qualifiers(self) -> None:
        """Map the table in each column name such as `orders.id`, which is known only once its FROM has been read."""
        for scope, start, name in self._columns:
            relations = {n: r for outer in reversed(scope.list_enclosing()) for n, r in outer.relations.items()}
            for length in range(1, min(len(name), 4)):
                if name[length - 1] in relations:
                    reference = relations[name[length - 1]]
                    if reference and (parts := self._map_qualifier(name, length, reference)):
                        self._mapper.replace_tokens(start, *parts, end=start + 2 * length - 1)
                    break

    def _map_qualifier(self, name: Name, length: int, reference: TableReference) -> tuple[Part, ...]:
        """Return the replacement for the first `length` parts of `name`, which is empty if they are not the table."""
        slot = NameSlot(reference.relation.key)
        if suffix := reference.slot.metadata_table:
            return (suffix,) if self._mapper.is_hive_family else ('"', slot, f'${suffix}"')
        return (slot,) if self._is_qualifier(name, length, reference) else ()

    def _is_qualifier(self, name: Name, length: int, reference: TableReference) -> bool:
        if length > 1:
            return self._mapper.builder.names.find_relation(name[:length], self._mapper.engine) is reference.relation
        # A struct column may have the name of its table.
        columns = {field.name.lower(): field.type for field in self._mapper.get_table(reference.relation).schema.fields}
        return not isinstance(columns.get(name[0]), Struct) or name[1] in {"*", *columns}
