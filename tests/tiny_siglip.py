"""A SigLIP with random weights, small enough for any test."""

import io
import json

import numpy as np
from sentencepiece import SentencePieceTrainer

from c2i.features.siglip import SigLIP
from c2i.photos.index import look_up
from tests.tiny_dinov2 import save_tensors, tensors_in

WIDTH, SIDE, PATCH, LENGTH, WORDS = 96, 32, 8, 16, 30


def write_tiny_siglip(folder):
    rng, layers, square = np.random.default_rng(0), {}, (WIDTH, WIDTH)
    perceptron = {"mlp.fc1": (2 * WIDTH, WIDTH), "mlp.fc2": (WIDTH, 2 * WIDTH)}
    block = {f"self_attn.{name}_proj": square for name in ("q", "k", "v", "out")} | perceptron
    block |= {"layer_norm1": (WIDTH,), "layer_norm2": (WIDTH,)}
    for tower, i in np.ndindex(2, 2):
        place = f"{('text', 'vision')[tower]}_model.encoder.layers.{i}"
        layers |= {f"{place}.{name}": shape for name, shape in block.items()}
    head = perceptron | {"layernorm": (WIDTH,), "attention.out_proj": square}
    layers |= {f"vision_model.head.{name}": shape for name, shape in head.items()}
    layers |= {
        "vision_model.embeddings.patch_embedding": (WIDTH, 3, PATCH, PATCH),
        "vision_model.post_layernorm": (WIDTH,),
        "text_model.final_layer_norm": (WIDTH,),
        "text_model.head": square,
    }
    shapes = {
        "vision_model.embeddings.position_embedding.weight": ((SIDE // PATCH) ** 2, WIDTH),
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        "text_model.embeddings.position_embedding.weight": (LENGTH, WIDTH),
        "text_model.embeddings.token_embedding.weight": (WORDS, WIDTH),
        "logit_scale": (1,),
        "logit_bias": (1,),
    }
    tensors = {name: 0.1 * rng.normal(size=shape) for name, shape in shapes.items()}
    for name, shape in layers.items():
        tensors[f"{name}.weight"] = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        tensors[f"{name}.bias"] = 0.1 * rng.normal(size=shape[0])
    sizes = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2}
    config = {
        "model_type": "siglip",
        "text_config": sizes | {"vocab_size": WORDS, "max_position_embeddings": LENGTH},
        "vision_config": sizes | {"image_size": SIDE, "patch_size": PATCH},
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config), "utf-8")
    save_tensors(folder, {name: values.astype("f4") for name, values in tensors.items()})
    SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox jumps over a lazy dog"]),
        model_writer=(tokenizer := io.BytesIO()),
        model_type="char",
        vocab_size=WORDS,
        pad_id=3,
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(tokenizer.getvalue())
    return folder


def siglip_that_finds(folder, paths, wanted):
    """Whatever the words, it gives the wanted ones of these photos log odds of 4, others −13."""
    product = SigLIP(write_tiny_siglip(folder)).product()
    vectors = np.array([own["vector"] for (own,) in look_up(paths, [product])], float)
    direction = np.linalg.lstsq(vectors, np.where(wanted, 18.0, 1.0), rcond=None)[0]
    tensors = tensors_in(folder)
    tensors["text_model.head.weight"][:], tensors["text_model.head.bias"][:] = 0, direction
    tensors["logit_scale"][:], tensors["logit_bias"][:] = np.log(np.linalg.norm(direction)), -14
    save_tensors(folder, tensors)
    return folder
