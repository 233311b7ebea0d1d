"""A DINOv2 with random weights, small enough for any test, and its definition in NumPy."""

import json

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

WIDTH, HEADS, LAYERS, SIDE = 32, 2, 2, 56


def write_tiny_dinov2(folder, registers=0, seed=0):
    rng = np.random.default_rng(seed)
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 17, WIDTH),
    }
    if registers:
        shapes["embeddings.register_tokens"] = (1, registers, WIDTH)
    layers = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    for block in (f"encoder.layer.{i}" for i in range(LAYERS)):
        for name in "attention.query", "attention.key", "attention.value", "output.dense":
            layers[f"{block}.attention.{name}"] = WIDTH, WIDTH
        layers |= {f"{block}.mlp.fc1": (4 * WIDTH, WIDTH), f"{block}.mlp.fc2": (WIDTH, 4 * WIDTH)}
        layers |= {f"{block}.norm{i}": (WIDTH,) for i in (1, 2)}
        shapes |= {f"{block}.layer_scale{i}.lambda1": (WIDTH,) for i in (1, 2)}
    tensors = {name: 0.3 * rng.normal(size=shape) for name, shape in shapes.items()}
    for name, shape in layers.items():
        tensors[f"{name}.weight"] = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        tensors[f"{name}.bias"] = 0.3 * rng.normal(size=shape[0])
    config = {
        "model_type": "dinov2_with_registers" if registers else "dinov2",
        "num_register_tokens": registers,
        "hidden_size": WIDTH,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "image_size": SIDE,
        "patch_size": 14,
        "mlp_ratio": 4,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-6,
        "qkv_bias": True,
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config), "utf-8")
    save_tensors(folder, {name: values.astype("f4") for name, values in tensors.items()})
    return folder


def tensors_in(folder):
    return load_file(folder / "model.safetensors")


def save_tensors(folder, tensors):
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def tokens_by_definition(folder, pixels):
    """For an image of SIDE × SIDE pixels, whose position embeddings need no resizing."""
    t = {name: values.astype(float) for name, values in tensors_in(folder).items()}

    def linear(x, name):
        matrix = t[f"{name}.weight"]
        return x @ matrix.reshape(len(matrix), -1).T + t[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return x * t[f"{name}.weight"] + t[f"{name}.bias"]

    values = ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    corners = 14 * np.array(list(np.ndindex(4, 4)))
    patches = np.array([values[:, y : y + 14, x : x + 14].ravel() for y, x in corners])
    x = linear(patches, "embeddings.patch_embeddings.projection")
    x = np.vstack([t["embeddings.cls_token"][0], x]) + t["embeddings.position_embeddings"][0]
    x = np.vstack([x[:1], *t.get("embeddings.register_tokens", []), x[1:]])
    for block in (f"encoder.layer.{i}" for i in range(LAYERS)):
        y = norm(x, f"{block}.norm1")
        parts = (linear(y, f"{block}.attention.attention.{n}") for n in ("query", "key", "value"))
        heads = zip(*(np.hsplit(part, HEADS) for part in parts), strict=True)
        y = np.hstack([softmax(q @ k.T / np.sqrt(q.shape[1]), axis=1) @ v for q, k, v in heads])
        x = x + linear(y, f"{block}.attention.output.dense") * t[f"{block}.layer_scale1.lambda1"]
        y = linear(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        y = linear(y * (1 + erf(y / np.sqrt(2))) / 2, f"{block}.mlp.fc2")
        x = x + y * t[f"{block}.layer_scale2.lambda1"]
    return norm(x, "layernorm")


def mean_cosine(a, b):
    return np.mean((a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))
