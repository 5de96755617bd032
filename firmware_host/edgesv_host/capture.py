"""The process that talks to PortAudio.

It is a process because PortAudio can hang or abort when a device goes away, lists devices only once, and lets ALSA
write to standard error. It answers a request with one line of JSON, and then with packets: a byte that is 1 after an
overflow, and a tenth of a second of int16 samples.
"""

import json
import sys
from typing import Any

PACKETS_PER_SECOND = 10


def input_devices(audio: Any) -> list[dict[str, Any]]:
    try:
        default = audio.get_default_input_device_info()["index"]
    except OSError:
        default = None
    return [
        {
            "index": info["index"],
            "name": info["name"],
            "channels": info["maxInputChannels"],
            "sample_rate": int(info["defaultSampleRate"]),
            "default": info["index"] == default,
        }
        for info in map(audio.get_device_info_by_index, range(audio.get_device_count()))
        if info["maxInputChannels"] > 0
    ]


def choose(devices: list[dict[str, Any]], wanted: str | None) -> dict[str, Any]:
    """By number, by whole name, or by a part of a name that only one device has."""
    if not devices:
        raise OSError("no microphone found")
    if wanted is None:
        return next((device for device in devices if device["default"]), devices[0])
    exact = [device for device in devices if wanted in (device["name"], str(device["index"]))]
    matches = exact or [device for device in devices if wanted.lower() in device["name"].lower()]
    if len(matches) != 1:
        names = ", ".join(f"'{device['name']}'" for device in matches or devices)
        raise OSError(
            f"{'several microphones match' if matches else 'no microphone matches'} '{wanted}'; found {names}"
        )
    return matches[0]


def open_stream(
    audio: Any, sample_format: int, device: dict[str, Any], rate: int, channel: int
) -> tuple[Any, int, int]:
    """USB microphones refuse 16 kHz and arrays refuse mono, so fall back on the device's own rate and channels."""
    if channel > device["channels"]:
        raise OSError(f"'{device['name']}' has {device['channels']} channels, so there is no channel {channel}")
    # Asked for one channel, a sound server mixes them all, so choosing one needs at least two.
    counts = (max(channel, 2), device["channels"]) if channel else (1, 2, device["channels"])
    refusal = None
    for own_rate in dict.fromkeys((rate, device["sample_rate"], 48000, 44100)):
        for channels in dict.fromkeys(min(count, device["channels"]) for count in counts):
            try:
                stream = audio.open(
                    rate=own_rate,
                    channels=channels,
                    format=sample_format,
                    input=True,
                    input_device_index=device["index"],
                    frames_per_buffer=own_rate // PACKETS_PER_SECOND,
                )
            except OSError as error:
                refusal = error
            else:
                return stream, own_rate, channels
    raise OSError(f"cannot open '{device['name']}' ({refusal}); is another program using it?")


def _answer(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def main(request: dict[str, Any]) -> None:
    try:
        import pyaudio
    except ImportError as error:
        return _answer(
            error=f"the microphone needs the 'mic' extra ({error}). Install PortAudio (apt install portaudio19-dev) "
            "and, in the edgesv folder, run: pip install '.[mic]'"
        )
    try:
        audio = pyaudio.PyAudio()
        if not request:
            return _answer(devices=input_devices(audio))
        device = choose(input_devices(audio), request["device"])
        stream, rate, channels = open_stream(audio, pyaudio.paInt16, device, request["rate"], request["channel"])
    except OSError as error:
        return _answer(error=str(error))
    _answer(name=device["name"], rate=rate, channels=channels)
    while True:
        try:
            packet = b"\0" + stream.read(rate // PACKETS_PER_SECOND)
        except OSError as error:
            if pyaudio.paInputOverflowed not in error.args:
                raise
            # PyAudio closes a stream that has overflowed.
            stream = open_stream(audio, pyaudio.paInt16, device, request["rate"], request["channel"])[0]
            packet = b"\1" + bytes(rate // PACKETS_PER_SECOND * channels * 2)
        sys.stdout.buffer.write(packet)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
