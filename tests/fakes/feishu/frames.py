"""The long connection's protobuf frames, coded here so that the SDK is not checked against itself."""

from dataclasses import dataclass


@dataclass
class Frame:
    method: int  # 0 control, 1 data
    headers: dict
    payload: bytes = b""
    service: int = 7

    def encode(self):
        fields = [(1, 0), (2, 0), (3, self.service), (4, self.method)]
        fields += [
            (5, _encode([(1, key.encode()), (2, text.encode())])) for key, text in self.headers.items()
        ]
        return _encode(fields + ([(8, self.payload)] if self.payload else []))

    @classmethod
    def decode(cls, data):
        fields = list(_decode(data))
        pairs = (dict(_decode(value)) for number, value in fields if number == 5)
        single = dict(fields)
        headers = {pair[1].decode(): pair[2].decode() for pair in pairs}
        return cls(single[4], headers, single.get(8, b""), single[3])


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _encode(fields):
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def _read_varint(data):
    if data[0] < 128:
        return data[0], data[1:]
    high, rest = _read_varint(data[1:])
    return data[0] & 127 | high << 7, rest


def _decode(data):
    while data:
        key, data = _read_varint(data)
        value, data = _read_varint(data)
        if key & 7 == 2:
            value, data = data[:value], data[value:]
        yield key >> 3, value
