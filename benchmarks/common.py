"""What the benchmarks share."""

from edgesv.api.verification import Examination
from edgesv_host.wyoming.rule import judge


def proxy_verdict(samples, voices, model, false_accept_rate):
    examination = Examination(voices, model=model, false_accept_rate=false_accept_rate)
    examination.feed(samples)
    return judge(examination)


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines), end="\n\n", flush=True)
