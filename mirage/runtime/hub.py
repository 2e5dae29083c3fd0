"""Finding a model's files: in a local folder, in the Hugging Face cache, or by downloading them."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from huggingface_hub.utils import disable_progress_bars, filter_repo_objects

from mirage.errors import LoadError, MirageError
from mirage.runtime.console import format_size, say, switched_on

# Settings, tokenizers and safetensors. Never code, and never a pickle.
_FILES = ["*.json", "*.safetensors", "*.model", "*.txt", "*.jinja"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "original/*"]
# For repositories with no safetensors, such as OpenAI's CLIP. Read with torch's `weights_only` loader.
_TORCH_WEIGHTS = "*pytorch_model*.bin"
# The Hub does not always give sizes. These are the default model's.
_PINNED = {  # the commits that the shipped weights were fitted to
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "HuggingFaceTB/SmolVLM-500M-Instruct": "753c1752602b5e739af7a7fa6947a635051897a3",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_KNOWN_SIZES = {"google/siglip2-base-patch16-224": 1_539_000_000, "HuggingFaceTB/SmolVLM-500M-Instruct": 1_020_000_000}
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
            # Another commit that is here already may be the one that this user's indexes were made with.
            if folder := _cached(name, option, unwanted, pin) or _cached(name, option, unwanted, None):
                return folder
            with suppress(HfHubHTTPError):  # a mirror may serve only the main branch
                return _download(name, option, unwanted, pin)
        return _cached(name, option, unwanted, revision) or _download(name, option, unwanted, revision)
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
    model, report = model_class.from_pretrained(folder, output_loading_info=True, weights_only=True, **options)
    check_complete(folder, report["missing_keys"])
    return model.eval().requires_grad_(False)


def check_complete(folder: Path, missing: Collection[str]) -> None:
    if missing:
        raise LoadError(f"The model in {folder} lacks {len(missing)} tensors, such as {min(missing)}. Copy it again.")


def _cached(name: str, option: str, ignore: list[str], revision: str | None) -> Path | None:
    """A finished download, found without the network."""
    try:
        found = huggingface_hub.snapshot_download(
            name, revision=revision, allow_patterns=_FILES, ignore_patterns=ignore, local_files_only=True
        )
    except (OSError, ValueError):
        return None
    folder = Path(found)
    # Another program may have fetched only the files that it needed.
    weights = [*folder.rglob("*.safetensors"), *folder.glob(_TORCH_WEIGHTS)]
    has_weights = any(file.parent == folder for file in weights) and all(map(_has_every_shard, weights))
    has_tokenizer = option == "model" or any(folder.glob("tokenizer*")) or any(folder.glob("open_clip*"))
    return folder if has_weights and has_tokenizer else None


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
    say(f"Downloading the {option} {name} ({amount}) to {huggingface_hub.constants.HF_HUB_CACHE}, once.")
    with disable_progress_bars() if switched_on("MIRAGE_QUIET") else nullcontext():
        return Path(huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=wanted))
