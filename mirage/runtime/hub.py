"""Finding a model's files: in a local folder, in the Hugging Face cache, or by downloading them."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from huggingface_hub.utils import disable_progress_bars, filter_repo_objects
from torch import nn

from mirage.errors import LoadError, MirageError
from mirage.runtime.console import doing, format_size, say, switched_on, warn_once
from mirage.runtime.remote_code import import_bitsandbytes, without_hub_kernels

# Settings, tokenizers and safetensors. Never code, and never a pickle.
_FILES = ["*.json", "*.safetensors", "*.model", "*.txt", "*.jinja"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "original/*"]
# For repositories with no safetensors, such as OpenAI's CLIP. Read with torch's `weights_only` loader.
_TORCH_WEIGHTS = "*pytorch_model*.bin"
_PINNED = {  # the commits that the shipped weights were fitted to
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "HuggingFaceTB/SmolVLM-500M-Instruct": "753c1752602b5e739af7a7fa6947a635051897a3",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
# The Hub does not always give sizes. These are the default model's.
_KNOWN_SIZES = {
    "google/siglip2-base-patch16-224": 1_539_000_000,
    "HuggingFaceTB/SmolVLM-500M-Instruct": 1_020_000_000,
    "sentence-transformers/all-MiniLM-L6-v2": 92_000_000,
}
_VOCABULARIES = {"tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt"}
_IMAGE_SETTINGS = {"preprocessor_config.json", "processor_config.json"}
_SHARD = re.compile(r"(.+)-\d+-of-(\d+)(\.\w+)")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def fetch(name: str, *, option: str, ignore: tuple[str, ...] = (), revision: str | None = None) -> Path:
    """The folder that holds ``name``. ``option`` is the argument through which a user can give a folder instead."""
    if os.path.isdir(os.path.expanduser(name)):
        return Path(name).expanduser().absolute()
    if not _HUB_ID.fullmatch(name):
        raise LoadError(f"The {option} {name!r} is neither a folder nor a Hugging Face id such as 'owner/name'.")
    unwanted = [*_OTHER_RUNTIMES, *ignore]
    try:
        if revision is None and (pin := _PINNED.get(name)):
            folder = _pinned(name, option, unwanted, pin)
            if folder.name != pin:
                warn_once(
                    f"Using {name} at commit {folder.name}, which is not the one that mirage-rag was fitted to, so "
                    f"answers may differ. `hf download {name} --revision {pin}` fetches that, from a hub that has it."
                )
            return folder
        return _cached(name, unwanted, revision) or _download(name, option, unwanted, revision)
    except GatedRepoError as error:
        raise LoadError(
            f"{name} is gated. Accept its terms at https://huggingface.co/{name}, then log in with `hf auth login` "
            "or set HF_TOKEN."
        ) from error
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise LoadError(
            f"Could not download {name}{f' at revision {revision!r}' if revision else ''}: {cause}\n"
            f"Try again, or fetch it on another machine with `hf download {name} --local-dir FOLDER` and use that "
            f"local folder: `--{option} FOLDER` on the command line, or "
            f"`from_pretrained({'' if option == 'model' else option + '='}FOLDER)`."
        ) from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())  # from bytes, so that a BOM or UTF-16 is recognised
    except (OSError, ValueError) as error:
        raise LoadError(f"Cannot read {path}: {error}. Give the folder of a complete model.") from error
    if not isinstance(content, dict):
        raise LoadError(f"{path} must hold a JSON object. Give the folder of a complete model.")
    return content


def map_tensors(file: Path) -> dict[str, torch.Tensor]:
    """A safetensors file, memory-mapped."""
    try:
        str(file).encode()
    except UnicodeEncodeError:  # safetensors can map a file only by a UTF-8 path
        return safetensors.torch.load(file.read_bytes())
    return safetensors.torch.load_file(file)


def image_settings(folder: Path) -> dict[str, Any]:
    """The image processor's settings, from either file that transformers has kept them in."""
    if (folder / "preprocessor_config.json").exists():
        return read_json(folder / "preprocessor_config.json")
    return read_json(folder / "processor_config.json")["image_processor"]


@contextmanager
def loading(folder: Path | str) -> Iterator[None]:
    """Hold back transformers' chatter, and name the folder if it fails to load."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with naming(folder):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def naming(folder: Path | str) -> Iterator[None]:
    try:
        yield
    except MirageError:
        raise
    except Exception as error:
        raise LoadError(f"Cannot load the model in {folder}: {error}\nDownload or copy it again.") from error


def load_weights(model_class: Any, folder: Path, **options: Any) -> Any:
    """``from_pretrained``, except that a missing tensor is an error instead of a random one."""
    if "bitsandbytes" in str(read_json(folder / "config.json").get("quantization_config")):
        import_bitsandbytes()
    safe = {"weights_only": True, "use_kernels": False}
    with without_hub_kernels():
        model, report = model_class.from_pretrained(folder, output_loading_info=True, **safe, **options)
    _check_complete(folder, report["missing_keys"])
    return model.eval().requires_grad_(False)


def load_base_model(folder: Path) -> Any:
    import transformers

    with loading(folder):
        return load_weights(transformers.AutoModel, folder, dtype=torch.float32, trust_remote_code=False)


def fill(module: nn.Module, folder: Path) -> None:
    """Give a module on the meta device the folder's tensors of the same names, in float32.

    A plain file is mapped without importing transformers, which is left the shards, prefixes and older formats.
    """
    file, names = folder / "model.safetensors", module.state_dict().keys()
    stored = map_tensors(file) if file.exists() else {}
    if names - stored.keys():
        stored = load_base_model(folder).state_dict()
    _check_complete(folder, names - stored.keys())
    module.load_state_dict({name: stored[name].float() for name in names}, assign=True)


def empty_table(rows: int, width: int) -> nn.Embedding:
    """For ``fill``. On the meta device, drawing its values from a normal distribution would import torch's compiler."""
    return nn.Embedding.from_pretrained(torch.empty(rows, width))


def _check_complete(folder: Path, missing: Collection[str]) -> None:
    if missing:
        raise LoadError(f"The model in {folder} lacks {len(missing)} tensors, such as {min(missing)}. Copy it again.")


def _pinned(name: str, option: str, ignore: list[str], pin: str) -> Path:
    """That commit's folder, unless another is here already, or the hub lacks it."""
    # Another commit may be the one that this user's indexes were made with.
    if folder := _cached(name, ignore, pin) or _cached(name, ignore, None):
        return folder
    try:
        return _download(name, option, ignore, pin)
    except HfHubHTTPError as error:
        if error.response.status_code not in (403, 404):  # a mirror may serve only the main branch
            raise
    return _download(name, option, ignore, None)


def _cached(name: str, ignore: list[str], revision: str | None) -> Path | None:
    """A finished download, found without the network."""
    try:
        found = huggingface_hub.snapshot_download(
            name, revision=revision, allow_patterns=_FILES, ignore_patterns=ignore, local_files_only=True
        )
    except (OSError, ValueError):
        return None
    return Path(found) if _is_whole(Path(found)) else None


def _is_whole(folder: Path) -> bool:
    """Another program may have fetched only the files that it needed, and left no list of the others."""
    weights = [*folder.rglob("*.safetensors"), *folder.glob(_TORCH_WEIGHTS)]
    if not any(file.parent == folder for file in weights) or not all(map(_has_every_shard, weights)):
        return False
    names = {file.name for file in folder.iterdir() if file.exists()}
    if any(name.startswith("open_clip") for name in names):
        return "open_clip_config.json" in names
    if "config.json" not in names:
        return False
    config = (folder / "config.json").read_bytes()
    reads, sees = b'"vocab_size"' in config or b'"text_config"' in config, b'"vision_config"' in config
    has_tokenizer = "tokenizer_config.json" in names and bool(names & _VOCABULARIES)
    return (has_tokenizer or not reads) and (bool(names & _IMAGE_SETTINGS) or not sees)


def _has_every_shard(file: Path) -> bool:
    if not (shard := _SHARD.fullmatch(file.name)):
        return True
    stem, count, suffix = shard.groups()
    listed = file.with_name(f"{stem}{suffix}.index.json").exists()
    return listed and len(list(file.parent.glob(f"{stem}-*-of-{count}{suffix}"))) == int(count)


def _download(name: str, option: str, ignore: list[str], revision: str | None) -> Path:
    files = huggingface_hub.model_info(name, revision=revision, files_metadata=True, timeout=30).siblings or []
    sizes = {file.rfilename: file.size for file in files}
    wanted = list(filter_repo_objects(sizes, allow_patterns=[*_FILES, _TORCH_WEIGHTS], ignore_patterns=ignore))
    if any(file.endswith(".safetensors") for file in wanted):
        wanted = [file for file in wanted if not file.endswith(".bin")]
    size = sum(sizes[file] or 0 for file in wanted) or _KNOWN_SIZES.get(name)
    amount = format_size(size) if size else "size unknown"
    step = f"Downloading the {option} {name} ({amount})"
    say(f"{step} to {huggingface_hub.constants.HF_HUB_CACHE}, once.")
    with doing(step), disable_progress_bars() if switched_on("MIRAGE_QUIET") else nullcontext():
        return Path(huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=wanted))
