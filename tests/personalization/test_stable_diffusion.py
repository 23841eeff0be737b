import json
import os
import string

import diffusers
import numpy as np
import pytest
import timm
import torch
import transformers
from matplotlib.cbook import get_sample_data
from PIL import Image
from safetensors.torch import load_file

from diffpalm.artifacts.weights import load_weights
from diffpalm.composer import load_config
from diffpalm.config import flat_values
from diffpalm.generation.config import GenerateConfig
from diffpalm.personalization.config import PersonalizeConfig
from diffpalm.personalization.detectors import blaze_face
from diffpalm.personalization.faces import FaceEmbedder
from diffpalm.personalization.family import Example
from diffpalm.personalization.stable_diffusion import StableDiffusionFamily
from diffpalm.pixels import to_neg1_pos1
from diffpalm.runtime.device import Runtime

CPU = Runtime(torch.device("cpu"), torch.float32, "false")


def tiny_pipeline(folder, xl, prediction):
    torch.manual_seed(0)
    words = [
        "<|startoftext|>",
        "<|endoftext|>",
        *(c + end for c in string.ascii_lowercase + ",-" for end in ("", "</w>")),
    ]
    (folder / "vocab.json").write_text(json.dumps({word: index for index, word in enumerate(words)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder, model_max_length=120)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 2}
    text = transformers.CLIPTextConfig(
        vocab_size=len(words), **sizes, projection_dim=8, max_position_embeddings=120, bos_token_id=0, eos_token_id=1
    )
    small = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    framed = {
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 2,
        "projection_class_embeddings_input_dim": 20,
    }
    parts = {
        "tokenizer": tokenizer,
        "text_encoder": transformers.CLIPTextModel(text),
        "scheduler": diffusers.EulerDiscreteScheduler(
            1000, 0.00085, 0.012, "scaled_linear", None, prediction, steps_offset=1
        ),
        "vae": diffusers.AutoencoderKL(3, 3, ("DownEncoderBlock2D",) * 2, ("UpDecoderBlock2D",) * 2, **small),
        "unet": diffusers.UNet2DConditionModel(
            sample_size=16,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
            cross_attention_dim=16 if xl else 8,
            attention_head_dim=2,
            **small,
            **(framed if xl else {}),
        ),
    }
    if xl:
        second = {"tokenizer_2": tokenizer, "text_encoder_2": transformers.CLIPTextModelWithProjection(text)}
        pipeline = diffusers.StableDiffusionXLPipeline(**parts, **second)
    else:
        unchecked = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
        pipeline = diffusers.StableDiffusionPipeline(**parts, **unchecked)
    pipeline.save_pretrained(folder / "model")
    return folder / "model"


@pytest.fixture(scope="module", params=[("sd21", "v_prediction"), ("sdxl", "epsilon")], ids=["sd21", "sdxl"])
def model(request, tmp_path_factory):
    name, prediction = request.param
    return name, tiny_pipeline(tmp_path_factory.mktemp(name), name == "sdxl", prediction)


@pytest.fixture(scope="module")
def face_recogniser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timm")
    timm.models.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return f"local-dir:{folder}"


@pytest.fixture
def blaze_model():
    return os.environ.get("DIFFPALM_FACE_DETECTOR") or pytest.skip("DIFFPALM_FACE_DETECTOR names no model")


@pytest.fixture
def personalize(model, face_recogniser, palms):
    small = [
        "steps=3",
        "lr=0.01",
        "prior_images=2",
        "samples=2",
        "family.sampling_steps=2",
        "identities=1-2",
        "shots=2",
    ]
    return [
        "personalize",
        f"family={model[0]}",
        f"family.model={model[1]}",
        f"recogniser={face_recogniser}",
        f"data={palms}",
        *small,
    ]


@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_it_runs_to_adapters_that_diffusers_loads(run, personalize, model, precision, tmp_path):
    run(*personalize, "family.detector.name=whole_image", f"precision={precision}", "out=p")
    assert [Image.open(path).size for path in tmp_path.glob("p/images/*/*.png")] == [(32, 32)] * 4
    path = tmp_path / "p" / "adapters" / "0000002.safetensors"
    assert load_weights(path, "adapter")[1]["identity_steps"] == 3
    pipeline = diffusers.DiffusionPipeline.from_pretrained(model[1])
    pipeline.load_lora_weights(path)
    loaded = {name: weight for name, weight in pipeline.unet.named_parameters() if "lora_B" in name}
    saved = [weight for name, weight in load_file(path).items() if "lora_B" in name]
    assert any("attn2" in name for name in loaded)
    assert sum(w.abs().sum().item() for w in loaded.values()) == pytest.approx(sum(w.abs().sum().item() for w in saved))
    assert any(weight.any() for weight in saved)


def test_a_perfect_denoiser_has_no_loss_and_recovers_the_latent(model, face_recogniser):
    options = flat_values(load_config("personalize", PersonalizeConfig, {"family": model[0], "data": "."}))["family"]
    options |= {"model": str(model[1]), "detector": {"name": "whole_image", "model": None}}
    family = StableDiffusionFamily(
        CPU,
        face_recogniser,
        load_config("generate", GenerateConfig),
        **{k: v for k, v in options.items() if k not in ("name", "recipe")},
    )
    examples = [Example(*family.encode(torch.rand(3, 32, 32), subject), None) for subject in ("ann", 1)]
    assert not torch.equal(*(example.condition["tokens"] for example in examples))
    clean, t, scheduler = torch.stack([e.clean for e in examples]), torch.tensor([30, 800]), family.pipeline.scheduler
    noise = torch.randn_like(clean)

    def oracle(noisy, *_, **__):
        torch.testing.assert_close(noisy, scheduler.add_noise(clean, noise, t))
        target = scheduler.get_velocity(clean, noise, t) if model[0] == "sd21" else noise
        return diffusers.models.unets.unet_2d_condition.UNet2DConditionOutput(target)

    family.network = oracle
    loss, estimate = family.diffusion_loss(examples, t, noise)
    assert loss < 1e-10
    torch.testing.assert_close(estimate, clean, atol=1e-4, rtol=0)


def test_images_with_no_face_are_refused_before_any_work(refused, personalize, blaze_model, tmp_path):
    assert "no face in any image of" in refused(*personalize, "out=p")
    assert not (tmp_path / "p").exists()


def test_a_real_face_is_found_and_gradients_reach_only_it(blaze_model, face_recogniser):
    with get_sample_data("grace_hopper.jpg") as file:
        photo = np.array(Image.open(file))
    left, right, nose, mouth = blaze_face(blaze_model)(photo).points
    assert left.real < nose.real < right.real and max(left.imag, right.imag) < nose.imag < mouth.imag
    embed = FaceEmbedder({"name": "blaze_face", "model": blaze_model}, "landmarks", face_recogniser, CPU)
    image = to_neg1_pos1(photo.transpose(2, 0, 1)).requires_grad_()
    embed(image).square().sum().backward()
    assert image.grad[:, 200:260, 240:300].any() and not image.grad[:, 400:].any()
    assert embed(torch.zeros(3, 64, 64)) is None


def test_a_missing_model_is_named(refused, palms, face_recogniser):
    line = ["family=sd21", "family.detector.name=whole_image", f"recogniser={face_recogniser}", f"data={palms}"]
    assert "family.model=nowhere cannot be loaded" in refused("personalize", *line, "family.model=nowhere")
