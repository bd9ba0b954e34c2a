"""The papers' networks, against the sizes of their authors' models and literal forms of their equations."""

from copy import deepcopy
from functools import cache, partial

import pytest
import torch
from timm.layers import BatchNormAct2d
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from bandwise.errors import InputError
from bandwise.models.networks import layers
from bandwise.models.networks.bsinet import BsiNet, SpatialGroupEnhancement
from bandwise.models.networks.layers import allow_batch_of_one
from bandwise.models.networks.losses import boundary_and_distance
from bandwise.models.networks.reaunet import Attention, Edge, Pyramid, REAUNet
from bandwise.models.networks.rivals import Rival
from bandwise.models.networks.unet import UNet

OURS = {network.__name__: partial(network, width=0.125) for network in (BsiNet, REAUNet, UNet)}
NETWORKS = OURS | {"DeepLab": partial(Rival, architecture="DeepLabV3Plus", encoder="tu-mobilenetv3_large_100")}
RIVAL_PARAMETERS = [
    ("Unet", "tu-skresnext50_32x4d", 34_450_473),
    ("Unet", "resnet50", 32_527_721),
    ("Unet", "vgg16", 23_752_297),
    ("Unet", "mobilenet_v2", 6_632_713),
    ("DeepLabV3Plus", "resnet50", 26_686_889),
    ("DeepLabV3Plus", "mobilenet_v2", 4_384_969),
    ("DeepLabV3Plus", "tu-mobilenetv3_large_100", 4_714_665),
    ("DeepLabV3", "resnet50", 39_643_033),
    ("DeepLabV3", "mobilenet_v2", 12_654_393),
    ("DeepLabV3", "tu-mobilenetv3_large_100", 11_026_649),
    ("PSPNet", "resnet50", 24_414_745),
    ("PSPNet", "vgg16", 15_618_841),
    ("PSPNet", "mobilenet_v2", 2_374_257),
    ("MAnet", "resnet50", 147_446_609),
    ("MAnet", "vgg16", 27_930_905),
    ("MAnet", "mobilenet_v2", 48_892_509),
    ("Segformer", "mit_b0", 3_722_137),
]


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@cache
def weightless(network, bands):
    with torch.device("meta"):
        return network(bands, 2)


def trainable(network):
    return sum(parameter.numel() for parameter in network.parameters() if parameter.requires_grad)


def macs(function):
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        function(torch.empty(1, 4, 256, 256, device="meta"))
    return counter.get_total_flops() // 2


def batch(count=2, classes=2, size=(32, 32)):
    labels = torch.randint(classes, (count, size[0] // 8, size[1] // 8)).repeat_interleave(8, 1).repeat_interleave(8, 2)
    return torch.rand(count, 4, *size), F.one_hot(labels, classes).movedim(-1, 1).float().contiguous()


def gradients(network, loss):
    return torch.cat([gradient.ravel() for gradient in torch.autograd.grad(loss, list(network.parameters()))])


@pytest.mark.parametrize(
    ("network", "bands", "expected"),
    [
        (BsiNet, 1, 7_846_277),
        (BsiNet, 4, 7_847_141),
        (REAUNet, 3, 129_870_864 - 576),
        (REAUNet, 4, 129_870_864),
        (UNet, 3, 31_037_633),
    ],
)
def test_parameter_counts(network, bands, expected):
    assert trainable(weightless(network, bands)) == expected


@pytest.mark.parametrize(("architecture", "encoder", "expected"), RIVAL_PARAMETERS)
def test_rival_parameter_counts(architecture, encoder, expected):
    with torch.device("cpu" if encoder == "mit_b0" else "meta"):  # Its constructor reads a tensor's values.
        assert trainable(Rival(4, 25, architecture, encoder)) == expected


def test_bsinet_does_the_work_of_the_original():
    assert macs(weightless(BsiNet, 4).heads) == 13_298_040_832


def test_reaunet_does_the_work_of_the_original_less_the_edge_modules_copies():
    levels = [(64, 256), (128, 128), (256, 64), (512, 32)]
    dense = sum(9 * side**2 * (4 * channels**2 + 2 * channels**2) for channels, side in levels)
    summed = sum(9 * side**2 * (4 + 2 * channels) for channels, side in levels)
    assert macs(weightless(REAUNet, 4).supervised_logits) == 253_625_405_440 - dense + summed


def test_a_fresh_bsinets_enhancement_only_scales():
    maps = torch.rand(2, 8, 5, 7)
    assert_close(OURS["BsiNet"](4, 2).enhancement(maps), 0.731059 * maps)


def test_enhancement_follows_its_definition():
    module, maps = SpatialGroupEnhancement(8), torch.randn(2, 8, 5, 7)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter)
    similarity = maps * maps.mean((2, 3), keepdim=True)
    deviation, mean = torch.std_mean(similarity, (2, 3), keepdim=True)
    gate = module.weight * (similarity - mean) / (deviation + 1e-5) + module.bias
    assert_close(module(maps), maps * gate.sigmoid())


def test_edge_module_equals_the_dense_sobel_form_and_so_do_its_gradients():
    module = next(module for module in OURS["REAUNet"](4, 2).modules() if isinstance(module, Edge))
    maps = torch.rand(2, 8, 9, 12, requires_grad=True)
    straight = torch.tensor([[-1.0, -2, -1], [0, 0, 0], [1, 2, 1]])
    diagonal = torch.tensor([[-2.0, -1, 0], [-1, 0, 1], [0, 1, 2]])
    enlarged = F.interpolate(maps.detach(), (11, 14), mode="bilinear")
    copies = []
    for pair in (straight, straight.T), (diagonal, diagonal.flip(1)):
        magnitude = torch.hypot(*(F.conv2d(enlarged, kernel.expand(8, 8, 3, 3)) for kernel in pair))
        copies.append(magnitude / magnitude.amax((2, 3), keepdim=True))
    dense, summed = module.norm(module.mix(torch.cat([maps, *copies], 1))).relu(), module(maps)
    assert_close(summed, dense)
    slopes = [torch.autograd.grad(output.square().mean(), [maps, module.mix.weight]) for output in (summed, dense)]
    assert_close(*slopes, rtol=1e-3, atol=1e-6)
    assert "sobel" not in module.state_dict()


def test_attention_follows_its_definition():
    module, maps = Attention(16), torch.randn(2, 16, 5, 7)
    pooled = torch.stack([F.adaptive_avg_pool2d(maps, 1), F.adaptive_max_pool2d(maps, 1)]).flatten(2)
    by_channel = (F.gelu(pooled @ module.squeeze.weight.flatten(1).T) @ module.channel_gate.weight.flatten(1).T).sum(0)
    by_position = module.spatial_gate(torch.stack([maps.mean(1), maps.max(1).values], 1))
    assert_close(module(maps), maps + maps * by_channel.sigmoid()[..., None, None] + maps * by_position.sigmoid())


@pytest.mark.parametrize("side", [8, 16])
def test_pyramid_pools_as_the_original_does(side):
    module, maps = Pyramid(8), torch.rand(2, 8, side, side)
    context = [
        F.interpolate(scale(F.avg_pool2d(maps, side // bins)), side, mode="bilinear")
        for scale, bins in zip(module.scales, (1, 2, 4, 8), strict=True)
    ]
    assert_close(module(maps), torch.cat([*context, maps], 1), rtol=1e-4, atol=1e-4)


def test_bsinet_adds_its_three_losses_over_the_labelled_pixels():
    network, (pixels, cover) = OURS["BsiNet"](4, 2), batch()
    for head in network.mask_head, network.boundary_head, network.distance_head:
        torch.nn.init.normal_(head.weight)
    cover[..., 20:] = 0
    boundary, distance = boundary_and_distance(cover)
    outputs = [output[..., :20] for output in network.heads(pixels)]
    expected = (
        F.binary_cross_entropy_with_logits(network(pixels)[..., :20], cover[:, 1:, :, :20])
        + F.binary_cross_entropy_with_logits(outputs[1], boundary[..., :20].float())
        + F.mse_loss(outputs[2], distance[..., :20])
    )
    assert_close(network.loss(pixels, cover), expected)


@pytest.mark.parametrize("thresholded", [False, True])
def test_reaunet_weighs_its_eight_outputs(thresholded):
    network, (pixels, cover) = OURS["REAUNet"](4, 2, thresholded_dice=thresholded), batch(size=(32, 48))
    outputs, truth, expected = network.supervised_logits(pixels), cover[:, 1:], 0
    for weight, logits in zip((0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1.0), outputs, strict=True):
        predicted = logits.sigmoid().round() if thresholded else logits.sigmoid()
        dice = 2 * (predicted * truth).sum((1, 2, 3)) / (predicted + truth).sum((1, 2, 3))
        expected += weight * (0.5 * F.binary_cross_entropy_with_logits(logits, truth) + 1 - dice.mean())
    assert_close(network.loss(pixels, cover), expected)
    assert_close(network(pixels), outputs[-1])


@pytest.mark.parametrize("name", OURS)
@pytest.mark.parametrize(("classes", "width", "logit_count"), [(2, 0.125, 1), (5, 0.2, 5)])
def test_fresh_logits_are_small_and_of_the_inputs_size(name, classes, width, logit_count):
    logits = OURS[name](4, classes, width=width)(torch.rand(2, 4, 32, 64))
    assert logits.shape == (2, logit_count, 32, 64)
    assert 0 < logits.abs().max() < 2


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("classes", [2, 3])
def test_empty_tiles_and_missing_labels_in_a_batch_of_one(name, classes):
    network, (pixels, cover) = NETWORKS[name](4, classes), batch(1, classes)
    for training in True, False:
        loss = network.train(training).loss(torch.zeros_like(pixels), cover)
        assert loss.isfinite()
        assert gradients(network, loss).isfinite().all()
    loss = network.train().loss(pixels, torch.zeros_like(cover))
    assert loss == 0
    assert not gradients(network, loss).any()


def test_a_single_value_is_normalised_by_the_running_statistics():
    norm = BatchNormAct2d(2, eps=1e-12)
    keys = list(norm.state_dict())
    allow_batch_of_one(norm)
    norm.running_mean.fill_(1)
    norm.running_var.fill_(4)
    single = torch.tensor([5.0, -5.0]).view(1, 2, 1, 1)
    assert norm(single).ravel().tolist() == [2, 0]
    assert norm.running_mean.tolist() == [1, 1]
    norm(single.repeat(2, 1, 1, 1))
    assert_close(norm.running_mean, torch.tensor([1.4, 0.4]))
    norm.eval()(single)
    assert not norm.training
    assert list(norm.state_dict()) == keys


@pytest.mark.parametrize("name", NETWORKS)
def test_only_the_first_convolution_depends_on_the_bands(name):
    two, five = (NETWORKS[name](bands, 2).state_dict() for bands in (2, 5))
    assert [(two[key].shape[1], five[key].shape[1]) for key in two if two[key].shape != five[key].shape] == [(2, 5)]


@pytest.mark.parametrize("name", OURS)
def test_mixed_precision_keeps_the_maps_bf16_and_channels_last(name):
    network, (pixels, cover) = OURS[name](4, 2).to(memory_format=torch.channels_last), batch()
    pixels = pixels.contiguous(memory_format=torch.channels_last)
    exact, seen = network.loss(pixels, cover), []
    for module in network.modules():
        module.register_forward_hook(lambda module, inputs, output: seen.append(output))
    with torch.autocast("cpu", torch.bfloat16):
        loss = network.loss(pixels, cover)
    assert {maps.dtype for maps in seen} == {torch.bfloat16}
    assert all(maps.is_contiguous(memory_format=torch.channels_last) for maps in seen if maps.shape[1] > 1)
    assert_close(loss, exact, rtol=0.02, atol=0)
    assert gradients(network, loss).isfinite().all()


def one_graph(function):
    return torch.compile(function, backend="eager", fullgraph=True, dynamic=False)


def test_bsinets_loss_compiles_as_one_graph():
    network, (pixels, cover) = OURS["BsiNet"](4, 2), batch(1)
    assert_close(one_graph(network.loss)(pixels, cover), network.loss(pixels, cover))


def test_reaunets_modules_compile_as_one_graph_for_a_batch_of_one():
    """Tracing the whole network takes ten seconds."""
    modules, maps = torch.nn.Sequential(Edge(8), Attention(8), Pyramid(8)), torch.rand(1, 8, 8, 8)
    allow_batch_of_one(modules)
    assert_close(one_graph(modules)(maps), modules(maps))
    assert all(module.training for module in modules.modules())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("name", OURS)
def test_a_step_replays_from_a_cuda_graph(name):
    network = OURS[name](4, 2).to("cuda", memory_format=torch.channels_last)
    pixels, cover = (tensor.cuda() for tensor in batch())

    def step(model):
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = model.loss(pixels, cover)
        loss.backward()
        return loss.detach()

    eager, graph = deepcopy(network), torch.cuda.CUDAGraph()
    step(eager)
    with torch.cuda.graph(graph):
        loss = step(network)
    cover.copy_(batch()[1])
    graph.replay()
    assert_close(loss, step(eager), rtol=1e-3, atol=0)


def test_weights_are_fetched_only_on_request_and_a_failure_names_the_remedy(monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr("segmentation_models_pytorch.encoders.hf_hub_download", offline)
    with torch.device("meta"):
        Rival(4, 2, "Unet", "resnet50")
        with pytest.raises(InputError, match=r"'resnet50'.*without a pretrained encoder"):
            Rival(4, 2, "Unet", "resnet50", pretrained=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_repeating_words_is_nearest_neighbour_enlargement(dtype):
    maps = torch.randn(2, 8, 3, 5).to(dtype, memory_format=torch.channels_last)
    assert torch.equal(layers._repeat_words(maps, (12, 10)), maps.repeat_interleave(4, 2).repeat_interleave(2, 3))
