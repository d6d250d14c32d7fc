"""A dialler written from docs/internals/wire.md alone, on the `noiseprotocol` package."""

import random
import struct
import zlib

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from noise.connection import Keypair, NoiseConnection

from tickwire.transport import Endpoint, KeyPair

HELLO, COOKIE, WELCOME, FINISH, VERSION = range(1, 6)
PING, ORDERED, BULK, UNRELIABLE, FRAGMENT, CLOSE, CHALLENGE, RESPONSE = range(8)
ADDRESS = ("192.0.2.9", 9)


def handshake(kind, to_id, from_id, body, version=2, stamp=0):
    packet = struct.pack(">BBHIIHH", kind, version, 20 + len(body), to_id, from_id, stamp, 0) + body
    return packet + zlib.crc32(b"tickwire" + packet).to_bytes(4)


def parse_handshake(datagram):
    """The kind, the receiver's id, the echo and the body."""
    kind, version, size, to_id, _, _, echo = struct.unpack_from(">BBHIIHH", datagram)
    assert (version, size) == (2, len(datagram))
    assert datagram[-4:] == zlib.crc32(b"tickwire" + datagram[:-4]).to_bytes(4)
    return kind, to_id, echo, datagram[16:-4]


def frame(kind, body=b""):
    return (kind << 11 | len(body)).to_bytes(2) + body


def stream(kind, offset, data):
    return frame(kind, (offset % 2**24).to_bytes(3) + data)


def ack(newest, *others):
    bitmap = sum(1 << newest - 1 - number for number in others)
    size = (newest + 7) // 8
    return struct.pack(">BHB", 0x80 | size, newest, 0) + bitmap.to_bytes(size, "little")


def parse_payload(payload):
    """The acknowledged numbers, the ack's delay in seconds, and the frames."""
    acked, delay, frames = set(), None, []
    if payload[0] & 0x80:
        size, newest, delay = payload[0] & 0x7F, int.from_bytes(payload[1:3]), payload[3] * 0.002
        bitmap, payload = int.from_bytes(payload[4 : 4 + size], "little"), payload[4 + size :]
        acked = {newest} | {newest - 1 - n for n in range(8 * size) if bitmap >> n & 1}
    while payload:
        kind, length = divmod(int.from_bytes(payload[:2]), 2048)
        frames.append((kind, payload[2 : 2 + length]))
        payload = payload[2 + length :]
    return acked, delay, frames


def listening():
    entropy = random.Random(1).randbytes
    endpoint, key = Endpoint(entropy, 0.0), KeyPair.generate(entropy)
    endpoint.listen(key)
    return endpoint, key


class Peer:
    """Connected to a real endpoint."""

    own_id = 0xABCDEF12

    def __init__(self):
        self.endpoint, self.host_key = listening()
        self.now, self.sequence = 0.0, 0
        self.noise = noise = NoiseConnection.from_name(b"Noise_XX_25519_ChaChaPoly_SHA256")
        noise.set_as_initiator()
        noise.set_prologue(b"tickwire\x02" + self.own_id.to_bytes(4))
        noise.set_keypair_from_private_bytes(Keypair.STATIC, b"s" * 32)
        noise.start_handshake()
        first = bytes(noise.write_message())
        cookie = self._ask(handshake(HELLO, 0, self.own_id, bytes(20) + first, stamp=77), COOKIE, echo=0)
        self.hello = handshake(HELLO, 0, self.own_id, cookie + bytes(4) + first, stamp=77)
        self.remote_id = int.from_bytes(noise.read_message(self._ask(self.hello, WELCOME, echo=77)))
        self.finish = handshake(FINISH, self.remote_id, self.own_id, bytes(noise.write_message()))
        self.endpoint.receive(self.finish, ADDRESS)
        [self.connection] = self.endpoint.accept()
        self._send_cipher = ChaCha20Poly1305(noise.noise_protocol.cipher_state_encrypt.k)
        self._receive_cipher = ChaCha20Poly1305(noise.noise_protocol.cipher_state_decrypt.k)

    def _ask(self, datagram, kind, echo):
        self.endpoint.receive(datagram, ADDRESS)
        [(reply, _)] = self.endpoint.transmit()
        *header, body = parse_handshake(reply)
        assert header == [kind, self.own_id, echo]
        return body

    def encrypt(self, payload, sequence=None):
        sequence = self.sequence if sequence is None else sequence
        self.sequence = max(self.sequence, sequence + 1)
        header = struct.pack(
            ">IH", 1 << 30 | (22 + len(payload)) << 19 | self.remote_id % 2**19, sequence % 2**16
        )
        return header + self._send_cipher.encrypt(bytes(4) + sequence.to_bytes(8, "little"), payload, header)

    def send(self, payload, sequence=None, source=ADDRESS):
        self.endpoint.receive(self.encrypt(payload, sequence), source)

    def read(self, after=1 / 60):
        """For each packet of the next update: its number, then its parsed payload."""
        self.now += after
        self.endpoint.advance(self.now)
        packets = []
        for datagram, _ in self.endpoint.transmit():
            word, sequence = struct.unpack_from(">IH", datagram)
            assert word == 1 << 30 | len(datagram) << 19 | self.own_id % 2**19
            nonce = bytes(4) + sequence.to_bytes(8, "little")
            packets.append(
                (sequence, *parse_payload(self._receive_cipher.decrypt(nonce, datagram[6:], datagram[:6])))
            )
        return packets

    def frames(self, *kinds, after=1 / 60):
        return [body for *_, frames in self.read(after) for kind, body in frames if kind in kinds]
