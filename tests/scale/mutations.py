"""Ways to damage a copy of a trace. Each takes a file and a `random.Random`."""

import json
import os
import shutil

import pyarrow as pa

WORDS = ["", "\0", "\x1b[2J", "../../x", "[bold]<b>", "é" * 100, "exit", "0" * 16 + "-" + "9" * 18, "launch"]
JSON_VALUES = [None, True, -1, 0, 2**31, 2**70, 1e400, "", "\ud800", [], {}, [[]], {"code": 1}]


def _overwrite(path, at, content):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(content)


def _place(path, rng):
    """Mostly where something is stored: the layer's files are largely reserved zeros."""
    content = path.read_bytes()[: 1 << 20]
    places = [rng.randrange(len(content) or 1) for _ in range(8)]
    return next((at for at in places if content[at : at + 1].strip(b"\0")), places[0])


def flip_bits(path, rng):
    for _ in range(rng.choice([1, 1, 4, 32])):
        at = _place(path, rng)
        _overwrite(path, at, bytes([sum(path.read_bytes()[at : at + 1]) ^ 1 << rng.randrange(8)]))


def extreme_word(path, rng):
    width = rng.choice([4, 8])
    value = rng.choice([0, -1, 2 ** (8 * width - 1) - 1, -(2 ** (8 * width - 1)), 2 ** (4 * width + 8)])
    _overwrite(path, _place(path, rng) // width * width, value.to_bytes(width, "little", signed=True))


def noise(path, rng):
    length = rng.choice([8, 64, 4096])
    _overwrite(path, _place(path, rng), rng.choice([bytes(length), b"\xff" * length, rng.randbytes(length)]))


def truncate(path, rng):
    os.truncate(path, _place(path, rng))


def remove(path, rng):
    path.unlink()
    rng.choice([lambda: None, path.mkdir, path.touch, lambda: os.mkfifo(path)])()


def swap(path, rng):
    other = rng.choice(sorted(one for one in path.parent.iterdir() if one.is_file()))
    if other != path:
        shutil.copyfile(other, path)


def duplicate(path, rng):
    shutil.copyfile(path, path.with_stem(f"{path.stem}-{rng.randrange(100)}"))


def _extreme(kind, rng, known):
    if known and rng.random() < 0.15:
        return rng.choice(known)
    if pa.types.is_integer(kind):
        bits = kind.bit_width - pa.types.is_signed_integer(kind)
        least = -(2**bits) if pa.types.is_signed_integer(kind) else 0
        return rng.choice([0, 1, 3, max(least, -1), least, 2**bits - 1, 2 ** rng.randrange(bits)])
    if pa.types.is_floating(kind):
        return rng.choice([0.0, -1.0, 1e308, 5e-324, float("inf"), float("nan")])
    if pa.types.is_list(kind):
        return [_extreme(kind.value_type, rng, [None]) for _ in range(rng.choice([0, 1, 64, 65]))]
    if pa.types.is_binary(kind):
        return rng.choice(
            [b"", rng.randbytes(rng.choice([1, 7, 40])), b"\x91" * 2000, b"\xdd\xff\xff\xff\xff"]
        )
    return rng.random() < 0.5 if pa.types.is_boolean(kind) else rng.choice(WORDS)


def _rewrite(path, change):
    """The file stays sound Arrow, so that the damage reaches the code behind the reader."""
    table = pa.ipc.open_stream(path.read_bytes()).read_all()
    if table.num_rows:
        table = change(table)
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, table.schema) as stream:
            stream.write_table(table)


def extreme_values(path, rng):
    def change(table):
        index = rng.randrange(table.num_columns)
        field, values = table.field(index), table.column(index).to_pylist()
        value = None if field.nullable and rng.random() < 0.3 else _extreme(field.type, rng, values)
        for row in rng.choice([[rng.randrange(len(values))], range(len(values))]):
            values[row] = value
        return table.set_column(index, field, pa.array(values, field.type))

    _rewrite(path, change)


def shuffle_rows(path, rng):
    _rewrite(path, lambda table: table.take(rng.choices(range(len(table)), k=rng.randint(1, 2 * len(table)))))


def odd_json(path, rng):
    fields = json.loads(path.read_text())
    path.write_text(json.dumps(fields | {rng.choice(sorted(fields)): rng.choice(JSON_VALUES)}))


ANY_FILE = [flip_bits, flip_bits, extreme_word, noise, truncate, remove, swap]
BY_SUFFIX = {".arrows": [duplicate, shuffle_rows, *[extreme_values] * 12], ".json": [odd_json] * 7}


def damage(trace, rng):
    """Damage up to four files, and say how."""
    files = sorted(path for path in trace.rglob("*") if path.is_file())
    weights = [1 if path.parent.name == "blobs" or path.name == "trace.json" else 6 for path in files]
    done = []
    for path in dict.fromkeys(rng.choices(files, weights, k=rng.randint(1, 4))):
        mutation = rng.choice(ANY_FILE + BY_SUFFIX.get(path.suffix, []))
        mutation(path, rng)
        done.append(f"{mutation.__name__} {path.relative_to(trace)}")
    return done
