"""Small Inspect AI logs."""

import io
import json
import struct
import zipfile
import zlib

import zstandard


def sample(id=1, epoch=1, value="C", **fields):
    messages = [
        {"id": "m1", "role": "user", "content": "Where?"},
        {"id": "m2", "role": "assistant", "content": "Here."},
    ]
    scores = {"includes": {"value": value}}
    return {"id": id, "epoch": epoch, "input": "Where?", "messages": messages, "scores": scores} | fields


def log(samples=None, status="success", **spec):
    names = {"eval_id": "E1", "run_id": "R1", "task_id": "T1", "task": "support", "model": "mockllm/model"}
    header = {"version": 2, "status": status, "eval": names | {"created": "2026-01-02T03:04:05+00:00"} | spec}
    return header if samples is None else header | {"samples": samples}


def members(samples):
    return [(f"samples/{one['id']}_epoch_{one['epoch']}.json", one) for one in samples]


def archive(members, zstd=False):
    """Zip values as JSON, and bytes as they are. With zstd, each member has two frames."""
    buffer, real = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_STORED if zstd else zipfile.ZIP_DEFLATED) as file:
        for name, value in members:
            data = value if isinstance(value, bytes) else json.dumps(value).encode()
            file.writestr(name, zstandard.compress(data[:9]) + zstandard.compress(data[9:]) if zstd else data)
            real.append((zlib.crc32(data), len(data)))
        directory = buffer.tell()
    packed = bytearray(buffer.getvalue())
    for crc, size in real if zstd else ():  # zipfile cannot write zstd, so its directory is corrected.
        entry = packed.index(b"PK\x01\x02", directory)
        struct.pack_into("<H", packed, entry + 10, 93)
        struct.pack_into("<I", packed, entry + 16, crc)
        struct.pack_into("<I", packed, entry + 24, size)
        directory = entry + 46
    return bytes(packed)
