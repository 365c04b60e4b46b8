"""Mono float audio, and the 20 ms frame that a call runs on."""

import math

import av
import numpy as np
from numpy.typing import NDArray

Audio = NDArray[np.float32]

FRAMES_PER_SECOND = 50
FRAME_SECONDS = 1 / FRAMES_PER_SECOND
LISTENING_RATE = 16_000  # what the voice detector hands to the recogniser
LISTENING_FRAME = LISTENING_RATE // FRAMES_PER_SECOND


def silence(samples: int) -> Audio:
    return np.zeros(samples, np.float32)


def decibels(audio: Audio) -> float:
    """RMS level in dBFS; -100 for digital silence."""
    return 10 * math.log10(float(audio.dot(audio)) / max(1, len(audio)) + 1e-10)


def to_pcm16(audio: Audio) -> NDArray[np.int16]:
    return np.maximum(np.minimum(np.rint(audio * 32768), 32767), -32768).astype(np.int16)


def from_pcm16(payload: bytes) -> Audio:
    """Little-endian, leaving out a last half sample."""
    return np.frombuffer(payload, "<i2", len(payload) // 2).astype(np.float32) / np.float32(32768)


class Framer:
    """Cuts chunks of any size into even frames."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._rest = silence(0)

    def push(self, audio: Audio) -> list[Audio]:
        audio = np.concatenate([self._rest, audio])
        whole = len(audio) - len(audio) % self._size
        self._rest = audio[whole:]
        return list(audio[:whole].reshape(-1, self._size))

    def flush(self) -> list[Audio]:
        """What is left, padded to a frame."""
        return self.push(silence(-len(self._rest) % self._size))


class Resampler:
    """A streaming rate converter. FFmpeg's holds back about 2 ms, so it suits barge-in."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self._source_rate, self._frame_size = source_rate, target_rate // FRAMES_PER_SECOND
        self._converter = av.AudioResampler("flt", "mono", target_rate)

    def push(self, audio: Audio) -> Audio:
        if not len(audio):
            return audio
        frame = av.AudioFrame("flt", "mono", len(audio))
        frame.planes[0].update(audio.tobytes())
        frame.sample_rate = self._source_rate
        return self._convert(frame)

    def push_frame(self, frame: Audio) -> Audio:
        """One whole frame for another. The first would be short by the delay, so it is padded."""
        audio = self.push(frame)
        return (
            audio
            if len(audio) == self._frame_size
            else np.concatenate([silence(self._frame_size), audio])[-self._frame_size :]
        )

    def flush(self) -> Audio:
        return self._convert(None)

    def _convert(self, frame: av.AudioFrame | None) -> Audio:
        chunks = [
            np.frombuffer(bytes(out.planes[0]), np.float32, out.samples)
            for out in self._converter.resample(frame)
        ]
        return np.concatenate([silence(0), *chunks], dtype=np.float32)


def resample(audio: Audio, source_rate: int, target_rate: int) -> Audio:
    resampler = Resampler(source_rate, target_rate)
    return np.concatenate([resampler.push(audio), resampler.flush()])
