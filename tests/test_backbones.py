"""A damaged file of weights or of features is named, and never used."""

import hashlib
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import torch

from captioning import InputError, load
from captioning.core.events import Progress
from captioning.models.backbones import backbone
from captioning.models.backbones.feature_cache import FeatureCache
from captioning.models.backbones.packing import pack_linear_layers
from captioning.models.backbones.siglip import PoolingHead
from captioning.models.backbones.specs import BACKBONES
from captioning.models.backbones.weights import HubWeights, TorchvisionWeights, intact_files

CPU = torch.device("cpu")


def zero_the_middle(file, count):
    with file.open("rb+") as content:
        content.seek(file.stat().st_size // 2)
        content.write(bytes(count))


def test_a_megabyte_of_zeros_is_found_in_weights_that_passed_before(tmp_path, monkeypatch):
    (cached,) = BACKBONES["resnet50"].weights.download(Progress()).values()
    copy = Path(shutil.copyfile(cached, tmp_path / "blob"))
    (tmp_path / "model.safetensors").symlink_to(copy)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, name, **__: str(tmp_path / name))
    intact_files(BACKBONES["resnet50"].weights)
    with monkeypatch.context() as unreadable:  # a later start does not read it again
        unreadable.setattr(Path, "open", None)
        intact_files(BACKBONES["resnet50"].weights)

    zero_the_middle(copy, 2**20)
    with pytest.raises(InputError, match=r"model\.safetensors is damaged.*Delete .*blob, and it will be downloaded"):
        backbone.Backbone("resnet50", CPU)


@pytest.mark.parametrize("name", sorted(set(BACKBONES) - {"random"}))
def test_every_backbone_is_checked(name, tmp_path, monkeypatch):
    (tmp_path / "zeros").write_bytes(bytes(100))
    monkeypatch.setattr(backbone, "_shared", {})
    for source in (HubWeights, TorchvisionWeights):
        monkeypatch.setattr(source, "download", lambda weights, _: dict.fromkeys(weights.checksums, tmp_path / "zeros"))
    with pytest.raises(InputError, match="zeros is damaged"):
        backbone.shared_backbone(name, CPU)


def test_a_transformers_model_in_the_hubs_cache_is_checked(tmp_path, monkeypatch):
    blob = tmp_path / hashlib.sha256(b"the weights").hexdigest()
    blob.write_bytes(b"the \0\0\0ghts")
    (tmp_path / "model.safetensors").symlink_to(blob)
    (tmp_path / "config.json").write_text('{"model_type": "llava"}')
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: tmp_path)
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        load("hf:owner/name")


def test_zeroed_features_are_not_trained_on(cat, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTION_LENS_CACHE", str(tmp_path))
    cache = FeatureCache("random", None, CPU)
    cache.fill([cat], ["cat"])
    whole = cache.read(["cat"])
    zero_the_middle(cache._file("cat"), 4096)
    with pytest.raises(OSError, match="damaged, and has been removed"):
        cache.read(["cat"])
    cache.fill([cat], ["cat"])
    assert torch.equal(cache.read(["cat"]), whole)


def test_a_cell_whose_features_are_truly_zero_is_no_damage(cat, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTION_LENS_CACHE", str(tmp_path))
    features = torch.ones(1, 197, 64).index_fill(1, torch.tensor([3]), 0)
    monkeypatch.setattr(backbone.Backbone, "__call__", lambda *_: features)
    cache = FeatureCache("random", None, CPU)
    cache.fill([cat], ["cat"])
    assert torch.equal(cache.read(["cat"]).float(), features)


@pytest.mark.parametrize("activation", ["gelu", "gelu_pytorch_tanh", "relu"])
def test_a_packed_feed_forward_block_keeps_its_own_activation(activation):
    from transformers.models.siglip.modeling_siglip import SiglipMLP, SiglipVisionConfig

    block = SiglipMLP(SiglipVisionConfig(hidden_size=12, intermediate_size=24, hidden_act=activation))
    inputs = 4 * torch.randn(2, 50, 12, generator=torch.Generator().manual_seed(0))
    plain = block.requires_grad_(False)(inputs)
    pack_linear_layers(block, CPU, torch.float32)
    assert torch.allclose(block(inputs), plain, atol=1e-5)  # the two forms of GELU differ by 5e-4


@torch.no_grad()
def test_packed_layers_compute_what_the_plain_ones_did():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(20, 33), torch.nn.ReLU(), torch.nn.Linear(33, 5, bias=False))
    inputs = torch.randn(3, 20, 7).mT  # not contiguous, and of another length than the layers are packed for
    first, _, last = network
    expected = (inputs @ first.weight.T + first.bias).relu() @ last.weight.T
    pack_linear_layers(network.requires_grad_(False), CPU, torch.float32)
    assert torch.allclose(network(inputs), expected, atol=1e-5)


@torch.no_grad()
def test_the_pooling_head_gives_what_torchs_attention_does_for_all_cells_for_weighted_ones_and_for_one():
    from transformers.models.siglip.modeling_siglip import SiglipMultiheadAttentionPoolingHead, SiglipVisionConfig

    torch.manual_seed(0)
    plain = SiglipMultiheadAttentionPoolingHead(
        SiglipVisionConfig(hidden_size=12, intermediate_size=24, num_attention_heads=3)
    )
    plain.attention.in_proj_bias.normal_()
    plain.attention.out_proj.bias.normal_()
    cells = torch.randn(2, 5, 12)
    head = PoolingHead(plain)
    assert torch.allclose(head(cells), plain(cells), atol=1e-5)
    assert torch.allclose(head.alone(cells[0]), plain(cells[0, :, None]), atol=1e-5)
    first_counts_twice = torch.tensor([2.0, 1, 1, 1, 1]).log()
    assert torch.allclose(head(cells[0], first_counts_twice), plain(cells[:1, [0, 0, 1, 2, 3, 4]])[0], atol=1e-5)
