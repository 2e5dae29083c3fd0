"""Tiny models with random weights, saved in the layouts of the real ones."""

import json

import numpy as np
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

WIDTH = 32
TOWER = {"hidden_size": WIDTH, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
CONTROL = ["<pad>", "<|im_start|>", "<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
CONTROL += [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
IMAGE_SETTINGS = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.5, 0.3, 0.4], "resample": 3}


def picture(seed, size=(48, 36)):
    """Blocks of colour that differ with the seed."""
    blocks = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.NEAREST)


def tokenizer(ends_text=False):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=340, special_tokens=CONTROL, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(["Is there a dog? Yes No yes no. What is the red cat doing?\n\nAssistant:"], trainer)
    if ends_text:
        backend.post_processor = processors.TemplateProcessing("$A " + CONTROL[2], special_tokens=[(CONTROL[2], 2)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token=CONTROL[0], eos_token=CONTROL[2])


def shaken(model, seed, amount=0.15):
    """Biases start at zero and norms at one, which would hide a mistake in mapping them."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += amount * torch.randn(parameter.shape, generator=generator)
    return model.eval()


def save_encoder(folder, kind="siglip", seed=0):
    torch.manual_seed(seed)
    text = TOWER | {"vocab_size": 340, "max_position_embeddings": 32, "eos_token_id": 2, "bos_token_id": 1}
    towers = {"text_config": text | {"pad_token_id": 0}, "vision_config": TOWER | {"image_size": 40, "patch_size": 4}}
    if kind == "siglip":
        model = transformers.SiglipModel(transformers.SiglipConfig(**towers))
    else:
        model = transformers.CLIPModel(transformers.CLIPConfig(**towers, projection_dim=24))
    shaken(model, seed).save_pretrained(folder)
    tokenizer(ends_text=True).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(IMAGE_SETTINGS))
    return model


def llama_settings():
    return TOWER | {"vocab_size": 340, "max_position_embeddings": 512, "pad_token_id": 0, "eos_token_id": 2}


def save_smolvlm(folder):
    torch.manual_seed(0)
    config = transformers.Idefics3Config(
        text_config=llama_settings() | {"model_type": "llama"},
        vision_config=TOWER | {"image_size": 32, "patch_size": 8},
        scale_factor=2,
        image_token_id=CONTROL.index("<image>"),
        pad_token_id=0,
    )
    model = shaken(transformers.Idefics3ForConditionalGeneration(config), 0)
    model.generation_config.eos_token_id = 2
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(IMAGE_SETTINGS))
    return model


def save_llama(folder):
    torch.manual_seed(0)
    shaken(transformers.LlamaForCausalLM(transformers.LlamaConfig(**llama_settings())), 0).save_pretrained(folder)
    words = tokenizer()
    words.chat_template = "<|im_start|>user\n{{ messages[0].content }}<end_of_utterance>assistant:"
    words.save_pretrained(folder)


def save_vlm(folder):
    """With the processor that transformers needs to show it an image."""
    save_smolvlm(folder)
    words = tokenizer()
    words.add_special_tokens({"additional_special_tokens": CONTROL[3:]})
    sizes = {"size": {"longest_edge": 32}, "max_image_size": {"longest_edge": 32}, "do_image_splitting": False}
    transformers.Idefics3Processor(transformers.Idefics3ImageProcessor(**sizes), words, 4).save_pretrained(folder)
    return folder
