"""The model that turns text into vectors. It is optional, and everything works by keywords without it."""

import base64
import logging
import os
import sys
import time
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from polyharness.base import progress
from polyharness.base.errors import PolyError
from polyharness.base.files import write_atomically
from polyharness.base.home import Cached, Home
from polyharness.config.memory import SearchSettings
from polyharness.memory.document import Document, Vectors

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
NAME = "all-MiniLM-L6-v2-int8/1"
"""Kept with every stored vector. The number rises whenever `Document.meanings` changes."""
DIMENSIONS = 384
SCALE = 256
"""A unit vector's components are stored as signed bytes, in 256ths."""

_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_MOST_TOKENS = 256
_RETRY_SECONDS = 86_400


class ModelUnavailableError(PolyError):
    pass


class Model:
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and read when the library loads.
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        weights, vocabulary = (str(folder / name) for name in FILES)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # One short text gains little from more, and idle threads spin.
        self._network = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()

    def embed(self, text: str) -> bytes:
        """Never in batches: the quantised model scales by batch, so a text's vector would depend on its neighbours."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text[: _MOST_TOKENS * 16].encode(errors="replace").decode()).ids])
        ids = ids.astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._network.run(None, inputs)[0][0].mean(axis=0)
        return bytes(np.clip(np.round(vector * SCALE / np.linalg.norm(vector)), -127, 127).astype(np.int8))

    def vectors(self, document: Document) -> Vectors:
        return Vectors(model=NAME, data=base64.b64encode(b"".join(map(self.embed, document.meanings()))).decode())


def usable_vectors(document: Document) -> list[bytes]:
    """The vectors that came with a document, unless another model made them or they are damaged."""
    if document.vectors is None or document.vectors.model != NAME:
        return []
    try:
        data = base64.b64decode(document.vectors.data)
    except ValueError:
        return []
    if len(data) != len(document.meanings()) * DIMENSIONS:
        return []
    return [data[at : at + DIMENSIONS] for at in range(0, len(data), DIMENSIONS)]


def load_model(home: Home, settings: SearchSettings, *, download: bool = False) -> Model | None:
    """Only commands that a person runs for memory's sake `download`. They also say, once, why there is no model."""
    if not settings.semantic:
        return None
    try:
        return _loaded(_folder(home, settings, download))
    except ModelUnavailableError as error:
        said = home.cached(Cached.MEMORY) / "model-notice"
        with suppress(OSError):
            if download and not (said.exists() and said.read_bytes() == error.message.encode()):
                progress.notice(f"{error.message} Search matches keywords only. {error.hint}")
                write_atomically(said, error.message)
        return None


@cache
def _loaded(folder: Path) -> Model:
    try:
        return Model(folder)
    except Exception as error:  # Both libraries raise types of their own that share no other base.
        raise ModelUnavailableError(
            f"The search model in {folder} cannot be loaded.", hint="Delete that folder to download it again."
        ) from error


def _folder(home: Home, settings: SearchSettings, download: bool) -> Path:
    missing = [library for library in _LIBRARIES if not find_spec(library)]
    if missing == ["onnxruntime"] and sys.platform == "darwin":
        raise ModelUnavailableError(
            "onnxruntime has no build for this Mac and this Python.",
            hint="To match by meaning too, install poly again with Python 3.13.",
        )
    if missing:
        raise ModelUnavailableError(
            "The `semantic` extra is not installed.", hint="Install poly again with that extra to match by meaning too."
        )
    if settings.model_folder:
        folder = Path(settings.model_folder).expanduser()
        if not _is_complete(folder):
            raise ModelUnavailableError(f"{folder} has no search model.", hint=f"It needs {' and '.join(FILES)}.")
        return folder
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's documented layout. Asking the library would add a third to the time of a search.
    folder = Path(HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}", "snapshots", REVISION)
    if not (_is_complete(folder) or (download and _download(home))):
        raise ModelUnavailableError(
            "The search model could not be downloaded.",
            hint="poly will try again in a day. To use a local copy instead, set `search.model_folder` in config.toml.",
        )
    return folder


def _is_complete(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES)


def _download(home: Home) -> bool:
    from huggingface_hub.constants import HF_HUB_OFFLINE

    failed = home.cached(Cached.MEMORY) / "download-failed"
    if HF_HUB_OFFLINE or (failed.exists() and time.time() - failed.stat().st_mtime < _RETRY_SECONDS):
        return False
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils.tqdm import disable_progress_bars

    progress.step("Downloading the search model (23 MB, once)")
    disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)
    try:
        # Offline, a download would go on retrying for half a minute.
        get_hf_file_metadata(hf_hub_url(REPOSITORY, FILES[0], revision=REVISION), token=False)
        for name in FILES:
            hf_hub_download(REPOSITORY, name, revision=REVISION, token=False)
    except Exception:  # noqa: BLE001 - whatever went wrong, keywords still work
        write_atomically(failed, "")
        return False
    return True
