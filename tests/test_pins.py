"""The image and the app install only versions that these tests have run on."""

from importlib.metadata import requires, version

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT

PINS = ROOT / "firmware_host" / "addon" / "constraints.txt"
INSTALLED = "edgesv[wyoming,confirm,formats]", "hatchling"


def needed(texts):
    """Those packages and all that they bring, as the image's processors would have them."""
    waiting, seen = list(map(Requirement, texts)), set()
    while waiting:
        wanted = waiting.pop()
        for extra in ("", *wanted.extras):
            if (key := (canonicalize_name(wanted.name), extra)) not in seen:
                seen.add(key)
                image = {"extra": extra, "platform_machine": "x86_64", "sys_platform": "linux"}
                further = map(Requirement, requires(wanted.name) or ())
                waiting += [item for item in further if not item.marker or item.marker.evaluate(image)]
    return {name for name, _ in seen} - {"edgesv"}


def test_each_package_of_the_image_is_pinned_to_the_tested_version():
    pinned = dict(line.split("==") for line in PINS.read_text().splitlines() if not line.startswith("#"))
    assert pinned == {name: version(name) for name in needed(INSTALLED)}


def test_the_image_installs_through_the_pins():
    lines = (ROOT / "Dockerfile").read_text().splitlines()
    (install,) = (line for line in lines if "pip install" in line)
    assert f"FROM python:{(ROOT / '.python-version').read_text().strip()}-slim AS installed" in lines
    assert "PIP_CONSTRAINT=" in install and PINS.name in install and INSTALLED[0].removeprefix("edgesv") in install
