"""CPU time on one thread, side by side in one run: python benchmarks/speed.py DATA --campplus NETWORK"""

import dataclasses
import importlib.util
import itertools
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

import edgesv
from common import markdown_table
from edgesv.corpus.readers import read_corpus
from edgesv.model.download import locate
from edgesv.scoring.backends import open_session
from edgesv_export.device.files import device_files

RATE = 16000


def cpu_seconds(jobs, rounds):
    """The jobs take turns, and each keeps its best time, so a busy spell cannot favour one."""
    best = dict.fromkeys(jobs, np.inf)
    for _, (name, job) in itertools.product(range(rounds), jobs.items()):
        started = time.process_time()
        job()
        best[name] = min(best[name], time.process_time() - started)
    return best


def listening(voices, model, audio):
    verifier = edgesv.Verifier(voices, model=model, on_event=lambda _: None)
    chunks = np.round(audio * 32767).astype(np.int16)[: len(audio) // 1600 * 1600].reshape(-1, 1600)

    def run():
        for chunk in chunks:
            verifier.feed(chunk)

    return run


def embedding(path, count):
    session, features = open_session(path), np.random.default_rng(0).standard_normal((1, 298, 80), np.float32)
    return lambda: [session.run(None, {session.get_inputs()[0].name: features}) for _ in range(count)]


def resemblyzer(count):
    import torch
    from resemblyzer import VoiceEncoder

    torch.set_num_threads(1)
    encoder, features = VoiceEncoder("cpu", verbose=False).requires_grad_(False), torch.rand(1, 300, 40)
    return lambda: [encoder(features) for _ in range(count)]


def streaming(voices, enrollments, talk, campplus):
    model, speech = edgesv.load_model(), np.concatenate([audio[: 10 * RATE] for audio in talk[2:8]])
    many = [dataclasses.replace(voices[i % 5], name=str(i)) for i in range(100)]
    jobs = {
        "CAM++, 3 s windows that do not overlap": embedding(campplus, 20),
        "edgesv, continuous speech": listening(voices, model, speech),
        "edgesv, NumPy backend": listening(voices, edgesv.load_model(backend="numpy"), speech),
        "edgesv, 100 voices": listening(many, model, speech),
        "edgesv, quiet room": listening(voices, model, np.random.default_rng(0).standard_normal(60 * RATE) / 1000),
    }
    if importlib.util.find_spec("resemblyzer"):
        jobs["Resemblyzer, the same windows"] = resemblyzer(20)
    times = cpu_seconds(jobs, 4)
    peer = next(iter(times.values()))
    markdown_table(
        ("", "CPU ms for 1 s of audio", "Times less than CAM++"),
        [(name, f"{t / 60 * 1000:.2f}", f"{peer / t:.1f}") for name, t in times.items()],
    )
    enrolling = cpu_seconds({"": lambda: edgesv.enroll("a", enrollments[0], model=model)}, 2)[""]
    print(f"Enrolling 20 s: {enrolling:.2f} s of CPU\n")


def commands(voices, talk, campplus):
    said = [audio[at : at + 2 * RATE] for audio in talk for at in range(0, 8 * RATE, 2 * RATE)]
    plain, confirming = edgesv.load_model(), edgesv.load_model(confirm=campplus)
    jobs = {
        "CAM++, its features and one pass": lambda: [confirming.confirmer.embed(audio, RATE) for audio in said],
        "`verify`": lambda: [edgesv.verify(voices, audio, model=plain) for audio in said],
        "`verify` with `--confirm`": lambda: [edgesv.verify(voices, audio, model=confirming) for audio in said],
    }
    times = cpu_seconds(jobs, 3)
    peer = next(iter(times.values()))
    rows = [(name, f"{t / len(said) * 1000:.1f}", f"{peer / t:.1f}") for name, t in times.items()]
    markdown_table(("", "CPU ms for a command of 2 s", "Times less than CAM++"), rows)


def end_of_turn(voices, talk):
    verifier, times = edgesv.Verifier(voices), []
    for audio, seconds in itertools.product(talk, (1, 3, 8)):
        verifier.feed(audio[: seconds * RATE])
        times.append(cpu_seconds({"": verifier.end_turn}, 1)[""] * 1000)
    print(f"end_turn() after 1 to 8 s: {np.median(times):.0f} ms of CPU, and {max(times):.0f} at most\n")


def device(voices, talk, campplus, program):
    """Its start is left out, as a run on no audio."""
    speech = np.round(np.concatenate([audio[: 10 * RATE] for audio in talk[2:8]]) * 32767).astype("<i2").tobytes()
    quiet = np.round(np.random.default_rng(0).standard_normal(60 * RATE) * 33).astype("<i2").tobytes()
    with tempfile.TemporaryDirectory() as folder:
        for name, content in device_files(edgesv.load_model(backend="numpy"), voices, 0.01).items():
            Path(folder, name).write_bytes(content)
        command = [program, "listen", folder, Path(folder, "voices.f32")]

        def seconds(data):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(command, input=data, stdout=subprocess.DEVNULL, check=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

        start, *times = (min(seconds(data * 4) for _ in range(3)) / 4 for data in (b"", speech, quiet))
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as listen:
            listen.stdin.write(speech)
            peak = peak_megabytes(listen)
    peer = cpu_seconds({"": embedding(campplus, 20)}, 3)[""]
    for kind, t in zip(("continuous speech", "quiet room"), times, strict=True):
        print(
            f"The C program, {kind}: {(t - start) / 60 * 1000:.2f} ms, {peer / (t - start):.1f} times less than CAM++"
        )
    print(f"It is {peak:.0f} MB resident at the peak\n")


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def cascade(voices, talk, campplus):
    """Ten minutes of turns of 5 to 20 s by five enrolled people and five strangers, with pauses of 0.5 to 3 s."""
    rng, parts, talking = np.random.default_rng(0), [], 0.0
    while sum(map(len, parts)) < 600 * RATE:
        parts.append(turn := talk[rng.integers(10)][: int(rng.uniform(5, 20) * RATE)])
        parts.append(rng.standard_normal(int(rng.uniform(0.5, 3) * RATE)) / 1000)
        talking += len(turn) / RATE
    jobs = {
        "ours": listening(voices, edgesv.load_model(confirm=campplus), np.concatenate(parts)),
        "peer": embedding(campplus, 200),
    }
    times = cpu_seconds(jobs, 1)
    peer = times["peer"] / 600 * talking
    print(f"The conversation with --confirm: {times['ours']:.1f} s of CPU")
    print(f"CAM++ on each second of talk once: {peer:.1f} s, which is {peer / times['ours']:.1f} times that\n")


def footprint(voices, speech, backend):
    with tempfile.TemporaryDirectory() as folder:
        for voice in voices:
            edgesv.Store(folder).save(voice)
        data, started = np.round(speech * 32767).astype("<i2").tobytes(), time.perf_counter()
        command = [
            sys.executable,
            "-m",
            "edgesv",
            "listen",
            "--json",
            "--input",
            "-",
            "--store",
            folder,
            "--backend",
            backend,
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as listen:
            listen.stdin.write(data[:60000])
            listen.stdin.flush()
            listen.stdout.readline()
            ready = time.perf_counter() - started
            listen.stdin.write(data[60000:])
            peak = peak_megabytes(listen)
            listen.communicate()
    print(f"edgesv listen, {backend}: first event after {ready:.2f} s; {peak:.0f} MB resident at the peak\n")


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--campplus", default="campplus")
@click.option("--with-cascade/--without-cascade", default=True)
@click.option("--program", help="The built C program, to time that too.")
def main(data, campplus, with_cascade, program):
    speakers = list(read_corpus(data / "speech/dev").by_speaker().values())[:10]
    firsts = [next(u for u in utterances if "enroll" in u.name) for utterances in speakers]
    enrollments = [u.read(RATE) for u in firsts]
    talk = [dataclasses.replace(u, start=20, stop=40).read(RATE) for u in firsts]
    voices = [edgesv.enroll(str(i), audio) for i, audio in enumerate(enrollments[:5])]
    for backend in ("onnx", "numpy"):
        footprint(voices, talk[0], backend)
    with threadpool_limits(1):
        streaming(voices, enrollments, talk, locate(campplus))
        commands(voices, talk, locate(campplus))
        end_of_turn(voices, talk)
        if program:
            device(voices, talk, locate(campplus), program)
        if with_cascade:
            cascade(voices, talk, locate(campplus))


if __name__ == "__main__":
    main()
