"""Find or download the files of a frozen network, and check them against their checksums."""

import hashlib
import io
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from slotpaint.errors import Unavailable
from slotpaint.tasks import Report, Task

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
# By revision.
CHECKSUMS = {
    "ed25f3a31f01632728cabb09d1542f84ab7b0056": {
        CONFIG: "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    },
    "de431c4043854a71d8101e17995dfe596bf101a5": {
        CONFIG: "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
        WEIGHTS: "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    },
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b": {
        CONFIG: "e7bcf3992363f27717a863f14b193140ad2e41d4338ee012730e58a92cae17e6",
        WEIGHTS: "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    },
}


class Pretrained(NamedTuple):
    """A network on the Hugging Face hub."""

    repository: str
    revision: str
    name: str = "DINOv2"
    variable: str = "SLOTPAINT_DINOV2"
    """The environment variable that can name a folder to use in place of the download."""


DINOV2 = Pretrained("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
SAM2 = Pretrained("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", "SAM 2.1", "SLOTPAINT_SAM2")
DETR = Pretrained("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", "DETR", "SLOTPAINT_DETR")


@cache
def _file_checksum(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_altered(file: Path, network: Pretrained) -> bool:
    status = file.stat()
    expected = CHECKSUMS.get(network.revision, {}).get(file.name)
    return expected is not None and _file_checksum(file, status.st_size, status.st_mtime_ns) != expected


def _flaw(folder: Path, network: Pretrained) -> str | None:
    """Say why a folder does not hold the network, if it does not."""
    for name in (WEIGHTS, CONFIG):
        if not (folder / name).is_file():
            return f"it has no {name}"
        if _is_altered(folder / name, network):
            return f"its {name} does not match its checksum"
    return None


def _discard_if_altered(file: Path, network: Pretrained) -> bool:
    """Delete such a file of the hub's cache, and the contents that it may link to."""
    if is_altered := _is_altered(file, network):
        file.resolve().unlink(missing_ok=True)
        file.unlink(missing_ok=True)
    return is_altered


def _wanted(network: Pretrained) -> str:
    return f"{CONFIG} and {WEIGHTS} of {network.repository} at revision {network.revision}"


def local_backbone(network: Pretrained) -> Path | None:
    """Return the frozen network's folder, if this machine has it whole. Nothing is asked of the network."""
    if named := os.environ.get(network.variable):
        if flaw := _flaw(Path(named).expanduser(), network):
            cure = f"Put {_wanted(network)} there, or unset it to download them"
            raise Unavailable("model", f"{network.variable} names {named}, but {flaw}. {cure}")
        return Path(named).expanduser()
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(network.repository, WEIGHTS, revision=network.revision)
    return Path(cached).parent if isinstance(cached, str) and not _flaw(Path(cached).parent, network) else None


def fetch_backbone(network: Pretrained, report: Report) -> Path:
    if folder := local_backbone(network):
        return folder
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import HfHubHTTPError

    class Relay(tqdm):  # type: ignore[type-arg]
        """The hub's progress bar, which shows nothing itself."""

        def __init__(self, *arguments: Any, total: int | None = None, initial: int = 0, **_: Any) -> None:
            # It leaves the terminal's first line to the bar that does show.
            super().__init__(total=total, initial=initial, file=io.StringIO(), disable=False, position=1)

        def update(self, n: float | None = 1) -> None:
            super().update(n or 0)
            if name == WEIGHTS:
                report(int(self.n), int(self.total or 0))

    cure = f"Check the connection and try again, or set {network.variable} to a folder with {_wanted(network)}"
    repository, revision = network.repository, network.revision
    # `snapshot_download` has threads that would keep an interrupted process alive until they had finished.
    for name in (CONFIG, WEIGHTS):
        try:
            if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision), str):
                _discard_if_altered(Path(cached), network)
            # With no network this fails at once, where a download would go on trying for half a minute.
            with suppress(HfHubHTTPError):
                get_hf_file_metadata(hf_hub_url(repository, name, revision=revision))
            file = Path(hf_hub_download(repository, name, revision=revision, tqdm_class=Relay))
        # The hub raises errors of its own, of its HTTP client and of the disk, with no base in common.
        except Exception as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
            raise Unavailable("model", f"{network.name} could not be downloaded ({cause}). {cure}") from error
        if _discard_if_altered(file, network):
            cause = f"{network.name}'s {name} does not match its checksum, and has been discarded"
            raise Unavailable("model", f"{cause}. {cure}")
    return file.parent


def backbone_folder(network: Pretrained) -> Path:
    """Return the frozen network's folder. If it must be downloaded, this waits, with progress in the terminal."""
    found: list[Path] = []
    Task(network.name, "bytes", lambda report: found.append(fetch_backbone(network, report))).finish()
    return found[0]
