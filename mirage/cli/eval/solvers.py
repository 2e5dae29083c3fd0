"""From the solver flags to a solver."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mirage import __version__
from mirage.cli.eval import users_solver
from mirage.errors import InputError
from mirage.evaluation.log import CACHE
from mirage.evaluation.solver import Solver
from mirage.evaluation.solvers.chat_model import ChatSolver
from mirage.index.files import identify
from mirage.readers.vlm import is_endpoint, load_vlm

_DEFAULT_MODEL = "mirage-small"
_DEFAULT_DETECTOR = "google/owlv2-base-patch16-ensemble"
_SHIPPED = ("mirage", "transformers", "endpoint", "detector")
# The flags that can change a reply. The rest say only where, or how fast.
IDENTITY = (
    *("solver", "baseline", "model", "encoder", "llm", "planner", "dtype", "quantize", "adapter", "k", "url"),
    *("retriever", "by_phrase", "captioner", "captions", "revision", "vlm"),
)
# Flags that would be ignored in silence without the solver or baseline that reads them.
_READ_BY = {
    "adapter": ["transformers"],
    "url": ["endpoint"],
    "index": ["mirage", "matches"],
    "llm": ["mirage"],
    "planner": ["mirage", "matches"],
    "revision": ["mirage"],
    "vlm": ["mirage"],
    "quantize": ["mirage"],
    "encoder": ["mirage", "clip", "matches"],
    "k": ["mirage", "clip", "matches"],
    "retriever": ["clip", "matches"],
    "by_phrase": ["clip"],
    "captioner": ["captions"],
    "captions": ["captions"],
}
_MODEL_FLAGS = ("model", "adapter", "encoder", "llm", "planner", "retriever", "captioner", "vlm")
_SECRET = re.compile(r"(api|access|auth|hf)[-_]?(key|token)$|secret|password|^(key|token|authorization)$", re.I)


def check(args: Namespace) -> None:
    """Refuse what cannot work, before a folder is made or a model loads."""
    if args.solver not in _SHIPPED and ":" not in args.solver:
        raise InputError(f"--solver must be {', '.join(_SHIPPED)} or your own MODULE:CLASS, not {args.solver!r}.")
    for flag, readers in _READ_BY.items():
        if getattr(args, flag, None) and not {args.solver, args.baseline} & set(readers):
            spelt = flag.replace("_", "-")
            raise InputError(f"--{spelt} is only for the solver or baseline {' or '.join(readers)}. Leave it out.")
    if args.solver in ("transformers", "endpoint") and args.model == _DEFAULT_MODEL:
        raise InputError(f"--solver {args.solver} needs --model, to say which model answers.")
    if args.solver == "endpoint" or is_endpoint(args.vlm or ""):
        from mirage.readers.connection import Connection

        Connection(args.url or args.vlm or "", args.key_variable)
    elif args.key_variable:
        raise InputError("--key-variable is only for an endpoint. Leave it out.")
    if secrets := [key for key, _ in args.option if _SECRET.search(key)]:
        raise InputError(f"Options are logged and reported, so give {secrets[0]} in an environment variable instead.")
    if args.captions and args.captioner:
        raise InputError("--captions are ready, so --captioner has none to write. Leave out one of the two.")
    if args.solver == "mirage" and args.baseline in ("language", "captions"):
        raise InputError(f"--baseline {args.baseline} needs a model that reads text alone: add --solver transformers.")
    if args.solver == "mirage" and args.baseline == "matches":
        raise InputError("--baseline matches shows MIRAGE's matches to another model: add --solver transformers.")
    if args.solver == "detector" and (args.baseline or not all(map(_suits_a_detector, args.option))):
        raise InputError(
            "The detector takes no --baseline, and no --option but threshold (0 to 1) and short_side (32 to 2048)."
        )


def identity(args: Namespace) -> dict[str, Any]:
    flags = {flag: getattr(args, flag, None) for flag in IDENTITY} | {"options": dict(args.option)}
    return {flag: value for flag, value in (flags | {"model": _model(args)}).items() if value}


def environment(args: Namespace) -> dict[str, Any]:
    found: dict[str, Any] = {"mirage-rag": __version__, **{name: version(name) for name in ("torch", "transformers")}}
    weights = local_files(args)
    if args.solver in ("mirage", "transformers", "detector"):
        from mirage.backbones.checkpoint import SHIPPED_MODELS, locate
        from mirage.runtime.devices import choose_device, choose_dtype

        device = choose_device(args.device and args.device.split(",")[0])
        found |= {
            "device": args.device or str(device),
            "dtype": str(choose_dtype(args.dtype, device)).removeprefix("torch."),
        }
        weights += sorted(locate(name)[1].rglob("*.safetensors")) if (name := _model(args)) in SHIPPED_MODELS else []
    return found | {"sha256": {"/".join(file.parts[-2:]): identify(str(file))[0].hex() for file in weights}}


def default_name(args: Namespace) -> str:
    """Reports join runs of one name, so it tells of the settings that are commonly varied."""
    retriever = _short(args.retriever or "CLIP") + " by phrase" * args.by_phrase
    leads = {"language": "language only, ", "captions": "captions + ", "clip": f"{retriever} + ", None: ""}
    leads["matches"] = f"{_short(args.retriever or _DEFAULT_MODEL)}'s matches + "
    name = " + ".join(_short(part) for part in (_model(args) or args.solver, args.adapter, args.vlm) if part)
    settings = [*((flag, value) for flag in ("k", "quantize") if (value := getattr(args, flag))), *args.option]
    return " ".join([leads[args.baseline] + name, *(f"{key}={value}" for key, value in settings)])


def _short(model: str) -> str:
    # A folder in the Hugging Face cache is named for its commit, and lies under the model's name.
    return Path(re.sub(r".*--(.+)[/\\]snapshots[/\\].*", r"\1", model.rpartition("#")[2])).name


def local_files(args: Namespace) -> list[Path]:
    """The weights and code that the flags name by a path: a model's folder, or a ``.ckpt``."""
    folders = [Path(name).expanduser() for flag in _MODEL_FLAGS if (name := getattr(args, flag))]
    kinds = [f"{part}{kind}" for part in ("", "encoder/", "llm/", "planner/") for kind in ("*.safetensors", "*.bin")]
    weights = [path for folder in folders for kind in (*kinds, "config.json") for path in folder.glob(kind)]
    return [path for path in (*folders, *weights, Path(args.solver.rpartition(":")[0]).expanduser()) if path.is_file()]


def cache_folder(args: Namespace) -> Path:
    return Path(os.path.abspath(os.path.expanduser(args.cache or Path(args.out, CACHE))))


def load(args: Namespace, classes: Sequence[str] = ()) -> Solver:
    cache = cache_folder(args)
    if args.solver == "detector":
        from mirage.evaluation.solvers.detector import DetectorOracle

        settings = {"device": args.device, "dtype": args.dtype, **dict(args.option)}
        return DetectorOracle(str(_model(args)), classes, cache, **settings)
    # A reader of captions sees no image, so the image processor's options are the captioner's.
    for_captioner = dict(args.option) if args.captioner and args.solver == "transformers" else {}
    solver = _load_answerer(args, {} if for_captioner else dict(args.option))
    if args.baseline == "language":
        from mirage.evaluation.solvers.text_baselines import LanguageOnly

        return LanguageOnly(solver)
    if args.baseline == "captions":
        from mirage.evaluation.solvers import text_baselines

        if args.captions:
            return text_baselines.Captioned(solver, text_baselines.CaptionTree(Path(args.captions).expanduser()))
        writer = [args.captioner, args.dtype, for_captioner] if args.captioner else identity(args)
        captioner = _transformers(args, args.captioner, options=for_captioner) if args.captioner else solver
        return text_baselines.Captioned(solver, text_baselines.Captioner(captioner, writer, cache))
    if args.baseline == "clip":
        from mirage.backbones import checkpoint
        from mirage.evaluation.solvers.clip import ClipRetrieval
        from mirage.query.planner import Planner

        planner = Planner.load(checkpoint.planner_of(None)) if args.by_phrase else None
        encoder = args.retriever or args.encoder or checkpoint.default_config().encoder
        return ClipRetrieval(
            solver, encoder, cache, k=args.k or 1, planner=planner, device=args.device, dtype=args.dtype
        )
    if args.baseline == "matches":
        from mirage.evaluation.solvers.matches import BestMatches
        from mirage.model import MirageModel

        # --dtype is the solver's alone, so that these are the matches that MIRAGE itself would read.
        parts = {"encoder": args.encoder, "planner": args.planner, "device": args.device}
        model = MirageModel.from_pretrained(args.retriever or _DEFAULT_MODEL, **parts)
        return BestMatches(solver, model, _index_folder(args), k=args.k)
    return solver


def _index_folder(args: Namespace) -> Path:
    return Path(args.index or cache_folder(args) / "index").expanduser().absolute()


def _suits_a_detector(option: tuple[str, Any]) -> bool:
    key, value = option
    if key == "short_side":
        return isinstance(value, int) and 32 <= value <= 2048
    return key == "threshold" and isinstance(value, int | float) and 0 <= value <= 1


def _model(args: Namespace) -> str | None:
    if args.model != _DEFAULT_MODEL:
        return args.model
    return {"mirage": _DEFAULT_MODEL, "detector": _DEFAULT_DETECTOR}.get(args.solver)


def _load_answerer(args: Namespace, options: dict[str, Any]) -> Solver:
    if args.solver == "mirage":
        from mirage.cli.common import load_model
        from mirage.evaluation.solvers.mirage_model import MirageSolver

        if args.baseline == "clip":  # the choosing is CLIP's, so the reader is shown all that it chose
            options = {"strategy": "all", **options}
        elif args.k:
            options = {"k": args.k, **options}
        if args.key_variable:
            args = Namespace(**vars(args) | {"vlm": load_vlm(args.vlm, key_variable=args.key_variable)})
        return MirageSolver(load_model(args), _index_folder(args), options)
    if args.solver == "transformers":
        return _transformers(args, args.model, adapter=args.adapter, options=options)
    if args.solver == "endpoint":
        from mirage.readers.endpoint import EndpointReader

        limits = {name: getattr(args, name) for name in ("key_variable", "timeout", "retries")}
        return ChatSolver(EndpointReader(args.url, args.model, options=options, **limits), args.batch_size)
    if model := _model(args):
        options = {"model": model, **options}
    return users_solver.load(args.solver, options, device=args.device, batch_size=args.batch_size)


def _transformers(args: Namespace, name: str, **settings: Any) -> Solver:
    from mirage.readers.transformers_vlm import TransformersReader

    return ChatSolver(TransformersReader.load(name, device=args.device, dtype=args.dtype, **settings), args.batch_size)
