"""How a payload is stored: raw DEFLATE of its JSON, with a preset dictionary."""

from __future__ import annotations

import zlib

from sqlalchemy import Dialect, LargeBinary, TypeDecorator

# Most events are too short to compress by themselves. This is part of the stored format, so it
# never changes. Its commonest phrases come last, where a reference to them is shortest.
DICTIONARY = (
    b'{"address":"","result":{"episode_id":"ep-","status":"answered","answer":"confidence":'
    b'"claims":[{"text":{"$t":"citations":[{"evidence":"e1","quote":"verdict":"supported"}],'
    b'"evidence":[{"source":"score":0."title":"section":"metadata":{"id":"e","step":"s","tool":"'
    b'{"address":"reason.1/write.1/attempt.1{"address":"evaluate.1","name":"rna.","by":"'
    b'"request":{"question":"content":"model":"max_tokens":"messages":[{"role":"user","parts":['
    b'"cost":{"usd":"0.","input_tokens":,"output_tokens":,"estimated":true},"error":{"code":"'
    b'"message":"{"address":"route.","request":{"to":"},"result":null}'
    b'/check","name":"rna.ClaimEvaluator","check":["]},"result":{"passed":true,"score":'
    b'/permission","name":"","request":{"args":{"}},"result":{"effect":"allow","rule":"scopes",'
    b'"write":"}},"of":"tool","reserve":{"calls":1}}","cost":{"calls":1},"ms":0}'
    b'{"address":"plan.1/step.s/attempt.1","name":"","request":{"tool":"","args":{"}},"result":"'
)


def deflated(payload: str) -> bytes:
    packer = zlib.compressobj(3, zlib.DEFLATED, -zlib.MAX_WBITS, 5, zdict=DICTIONARY)
    return packer.compress(payload.encode()) + packer.flush()


def inflated(stored: object) -> str:
    """Empty for anything that is not a whole payload, which the chain then reports as edited."""
    unpacker = zlib.decompressobj(-zlib.MAX_WBITS, zdict=DICTIONARY)
    try:
        payload = unpacker.decompress(stored).decode()  # type: ignore[arg-type]
    except (zlib.error, TypeError, UnicodeDecodeError):
        return ""
    return payload if unpacker.eof and not unpacker.unused_data else ""


class Deflated(TypeDecorator[str]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else deflated(value)

    def process_result_value(self, value: object, dialect: Dialect) -> str | None:
        return None if value is None else inflated(value)
