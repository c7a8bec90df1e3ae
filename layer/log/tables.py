"""For each table that the layer writes: its row in C, its appender, and its Arrow preamble."""

import io
from collections.abc import Iterator

import pyarrow as pa

from pyanalysis.opencl.functions import functions
from pyanalysis.trace.schema import PROCESS_TABLES
from pyanalysis.trace.schema.table import BOOL, BYTES, FUNCTION, TEXT, Column, Table
from pyanalysis.trace.storage.folder import FORMAT_NAME, FORMAT_VERSION


def _is_variable(column: Column) -> bool:
    return column.type in (TEXT, BYTES)


def _storage(column: Column) -> pa.DataType:
    return column.type.index_type if pa.types.is_dictionary(column.type) else column.type


def _number_type(column: Column) -> tuple[str, str]:
    """The C type, and the ending of its `struct maybe_`."""
    storage = _storage(column)
    if storage == BOOL:
        return "bool", "bool"
    if pa.types.is_float64(storage):
        return "double", "f64"
    return f"{storage}_t", f"{str(storage)[0]}{storage.bit_width}"


def _field_type(column: Column) -> str:
    if _is_variable(column):
        return "const char *" if column.type == TEXT else "struct bytes"
    plain, maybe = _number_type(column)
    return f"struct maybe_{maybe}" if column.nullable else plain


def _stores(index: int, column: Column) -> Iterator[str]:
    field = f"row->{column.name}"
    if column.nullable:
        known = field if column.type == TEXT else f"{field}.{'data' if column.type == BYTES else 'known'}"
        yield f"writer_put_validity(writer, {index}, at, {known});"
    value = f"{field}.value" if column.nullable else field
    if _is_variable(column):
        yield f"writer_put_{'text' if column.type == TEXT else 'bytes'}(writer, {index}, at, {field});"
    elif column.type == BOOL:
        yield f"writer_put_bit(writer, {index}, at, {value});"
    else:
        yield f"(({_number_type(column)[0]} *)writer->columns[{index}].values)[at] = {value};"


def _append(table: Table) -> Iterator[str]:
    """The appender is inline, so that a hot table's row never exists in memory."""
    sizes = {
        index: f"text_bytes(row->{column.name})" if column.type == TEXT else f"row->{column.name}.size"
        for index, column in enumerate(table.columns)
        if _is_variable(column)
    }
    yield "ALWAYS_INLINE bool"
    yield f"{table.name}_append(struct writer *writer, const struct {table.name}_row *row)\n{{"
    yield "    if (!writer_claim(writer))\n        return false;"
    yield from (f"    size_t size_{index} = {size};" for index, size in sizes.items())
    full = ["writer->rows == writer->capacity", *(f"!writer_has_room(writer, {i}, size_{i})" for i in sizes)]
    needed = ", ".join(f"[{index}] = size_{index}" for index in sizes) or "0"
    yield f"    if (UNLIKELY({' || '.join(full)}) &&"
    yield f"        !writer_grow(writer, &{table.name}_table, (size_t[{len(table.columns)}]){{{needed}}}))"
    yield "        return writer_release(writer, false);"
    yield "    size_t at = writer->rows;"
    for index, column in enumerate(table.columns):
        yield from (f"    {line}" for line in _stores(index, column))
    nullable = sum(column.nullable << index for index, column in enumerate(table.columns))
    yield f"    writer_commit(writer, {len(table.columns)}, {nullable}ULL);"
    yield "    return writer_release(writer, true);\n}"


def _declarations(table: Table) -> Iterator[str]:
    for column in table.columns:
        if column.choices:
            names = (f"{table.name}_{column.name}_{choice}".replace("-", "_") for choice in column.choices)
            yield f"enum {{ {', '.join(names).upper()} }};"
    yield f"enum {{ {', '.join(f'{table.name}_column_{column.name}' for column in table.columns).upper()} }};"
    yield f"struct {table.name}_row {{"
    yield from (f"    {_field_type(column)} {column.name};" for column in table.columns)
    yield "};"
    yield f'_Static_assert({len(table.columns)} <= MAX_COLUMNS, "{table.name} has too many columns");'
    yield f"extern const struct table {table.name}_table;"
    yield f"bool {table.name}_write(const struct {table.name}_row *row);"
    yield from _append(table)


def _empty(column: Column) -> pa.Array:
    if not pa.types.is_dictionary(column.type):
        return pa.array([], column.type)
    names = list(functions()) if column.type == FUNCTION else column.choices
    return pa.DictionaryArray.from_arrays(pa.array([], column.type.index_type), pa.array(names, TEXT))


def preamble(table: Table) -> bytes:
    """The messages that come before the first batch: the schema and the dictionaries."""
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_batch(pa.record_batch([_empty(column) for column in table.columns], schema=table.schema))
    messages = pa.ipc.MessageReader.open_stream(sink.getvalue())
    return b"".join(
        message.serialize().to_pybytes() for message in messages if message.type != "record batch"
    )


def _definitions(table: Table) -> Iterator[str]:
    name = table.name
    yield f"static const uint8_t {name}_preamble[] = {{{','.join(map(str, preamble(table)))}}};"
    yield f"static const struct column_type {name}_columns[] = {{"
    for column in table.columns:
        bits = 0 if _is_variable(column) else _storage(column).bit_width
        yield f"    {{.bits = {bits}, .nullable = {int(column.nullable)}}},"
    yield "};"
    yield f"const struct table {name}_table = {{"
    yield f'    "{name}", {name}_preamble, sizeof {name}_preamble,'
    yield f"    {name}_columns, COUNT_OF({name}_columns)}};"
    yield f"bool {name}_write(const struct {name}_row *row)\n{{"
    yield f"    bool written = {name}_append(shared_writer_lock(TABLE_{name}), row);"
    yield "    shared_writer_unlock();\n    return written;\n}"


def tables_header() -> Iterator[str]:
    yield '#pragma once\n#include "log/writer.h"'
    yield f'#define FORMAT_NAME "{FORMAT_NAME}"\n#define FORMAT_VERSION {FORMAT_VERSION}'
    yield f"enum {{ {', '.join(f'TABLE_{name}' for name in PROCESS_TABLES)}, TABLE_COUNT }};"
    for table in PROCESS_TABLES.values():
        yield from _declarations(table)


def tables_source() -> Iterator[str]:
    yield '#include "generated/log/tables.h"\n#include "log/shared.h"'
    for table in PROCESS_TABLES.values():
        yield from _definitions(table)
