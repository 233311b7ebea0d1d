import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from skimage import data

from c2i.features.network import SIGLIP2_BASE, find_weights
from c2i.features.siglip import SigLIP
from c2i.photos.index import look_up
from tests.tiny_dinov2 import mean_cosine, write_tiny_dinov2
from tests.tiny_siglip import write_tiny_siglip


def image_vectors(network, images):
    return np.array([own["vector"] for (own,) in look_up(images, [network.product()])], float)


@pytest.mark.dinov2
def test_vectors_and_log_odds_are_those_of_transformers():
    import torch
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    photos = [Image.fromarray(own()) for own in (data.chelsea, data.coffee, data.rocket)]
    photos = [photo.resize((300, 240)) for photo in photos]
    texts = ["A photo of a Cat.", "une tasse de café", "火箭", "{a} " + "long text " * 60]
    folder = find_weights(SIGLIP2_BASE, "tokenizer.json", "preprocessor_config.json").folder
    find_weights(SIGLIP2_BASE, "tokenizer_config.json")
    inputs = AutoImageProcessor.from_pretrained(folder)(images=photos, return_tensors="pt")
    inputs["input_ids"] = AutoTokenizer.from_pretrained(folder)(
        [text.lower() for text in texts],
        **{"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"},
    )["input_ids"]
    with torch.no_grad():
        expected = AutoModel.from_pretrained(folder)(**inputs)

    exact, pixels = SigLIP(is_int8=False), list(map(np.asarray, photos))
    images, words = image_vectors(exact, pixels), exact.text_vectors(texts)
    assert_allclose(words, expected.text_embeds, atol=1e-4)
    assert_allclose(images, expected.image_embeds, atol=2e-3)
    assert_allclose(exact.log_odds(images @ words.T), expected.logits_per_image, atol=0.1)
    quick = image_vectors(SigLIP(), pixels)
    assert mean_cosine(quick, images) > 0.95
    assert (quick @ words.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_letter_case_and_words_beyond_the_limit_do_not_count(tmp_path):
    network = SigLIP(write_tiny_siglip(tmp_path))
    dog, upper, fox, long, longer = network.text_vectors(["dog", "DOG", "fox", "a" * 20, "a" * 30])
    assert_allclose([upper, longer], [dog, long], atol=1e-6)
    assert dog @ fox < 0.9999


def test_other_weights_are_refused_with_the_cause(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"holds no tokenizer\.model"):
        SigLIP(write_tiny_dinov2(tmp_path)).product()
    (tmp_path / "tokenizer.model").touch()
    with pytest.raises(ValueError, match="is not a SigLIP model"):
        SigLIP(tmp_path).product()
    (write_tiny_siglip(tmp_path) / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(ValueError, match="is damaged"):
        SigLIP(tmp_path).text_vectors(["dog"])
