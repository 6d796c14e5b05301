"""A network camera on loopback."""

import base64
import contextlib
import itertools
import socketserver
import struct
import threading
import time

from harness.recordings import write_video

PASSWORD = "s3cret@site"
RTP_PAYLOAD = 7 * 188


class RtspSession(socketserver.StreamRequestHandler):
    """Just enough RTSP to send an MPEG transport stream over the same connection."""

    def handle(self):
        with contextlib.suppress(OSError):
            while request := list(itertools.takewhile(bytes.strip, self.rfile)):
                fields = dict(line.decode().strip().split(": ", 1) for line in request[1:])
                method = request[0].split()[0].decode()
                self.answer(method, fields)
                if method == "PLAY":
                    self.play()
                    return

    def answer(self, method, fields):
        status, extra, body = "200 OK", "Session: 1", ""
        login = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        if fields.get("Authorization") != f"Basic {login}":
            status, extra = "401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"'
        elif method == "DESCRIBE":
            body = "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:video\r\n"
        elif method == "SETUP":
            extra += "\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1"
        head = f"RTSP/1.0 {status}\r\nCSeq: {fields['CSeq']}\r\n{extra}\r\n"
        self.wfile.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())

    def play(self):
        stream = self.server.stream
        for number, start in enumerate(range(0, len(stream), RTP_PAYLOAD)):
            packet = struct.pack("!BBHII", 0x80, 33, number, number * 900, 1)
            packet += stream[start : start + RTP_PAYLOAD]
            self.wfile.write(b"$\0" + struct.pack("!H", len(packet)) + packet)
            time.sleep(0.002)
        self.server.hang_up.wait()


@contextlib.contextmanager
def network_camera(folder):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), RtspSession) as server:
        server.stream = write_video(folder / "a.ts", "mpg2", 200, 25).read_bytes()
        server.hang_up = threading.Event()
        server.host = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.hang_up.set()
        server.shutdown()
