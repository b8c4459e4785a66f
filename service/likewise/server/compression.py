"""Request bodies with a Content-Encoding."""

import zlib

from starlette.exceptions import HTTPException

ENCODINGS = (b"gzip", b"x-gzip", b"deflate")
_EITHER_HEADER = zlib.MAX_WBITS | 32


class Unpacker:
    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_EITHER_HEADER)

    def unpack(self, part: bytes, *, most: int, last: bool) -> bytes:
        """What the next part holds, cut off after `most` bytes so that a small body cannot fill memory."""
        try:
            content = self._stream.decompress(part, most)
        except zlib.error:
            content = None
        if (
            content is None
            or self._stream.unused_data
            or (last and len(content) < most and not self._stream.eof)
        ):
            raise HTTPException(400, "The body is not one whole stream of its Content-Encoding.")
        return content
