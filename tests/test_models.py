import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage
from scipy.spatial import distance

from disent_cl.engine import device
from disent_cl.engine.layers import Linear
from disent_cl.engine.optimization import Optimization
from disent_cl.errors import ConfigError
from disent_cl.methods import collapse
from disent_cl.methods.byol import byol_loss
from disent_cl.networks.convolution import Conv
from disent_cl.networks.encoders import Encoder
from disent_cl.networks.heads import Heads
from disent_cl.networks.norms import Norm
from disent_cl.networks.settings import Backbone, Head
from disent_cl.networks.what_where import keypoints, silhouette_and_colours

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e3])
def test_the_loss_is_twice_the_cosine_distance(scale):
    online, target = normal(2, 5, 8)
    expected = [2 * distance.cosine(p, z) for p, z in zip(online, target, strict=True)]
    np.testing.assert_allclose(byol_loss(scale * online, target), expected, rtol=1e-4)


@pytest.mark.parametrize(
    "kind, groups", [("group", 4), ("layer", 1), ("instance", 8), ("batch", 0)]
)
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("fusing", [False, True])
def test_norms_give_the_values_and_gradients_of_keras(kind, groups, relu, fusing):
    x, upstream, weights = tf.constant(normal(6, 6, 4, 8)), normal(6, 6, 4, 8), list(normal(2, 8))
    ours = Norm(kind, 4, relu_first=relu)
    theirs = (
        keras.layers.GroupNormalization(groups, epsilon=1e-5)
        if groups
        else keras.layers.BatchNormalization(epsilon=1e-5)
    )
    found = []
    for layer in ours, theirs:
        layer.build(x.shape)
        layer.gamma.assign(weights[0]), layer.beta.assign(weights[1])
        with device.fusing(fusing), tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = layer(tf.nn.relu(x) if relu and layer is theirs else x, training=True)
            with tape.stop_recording():
                sources = [x, layer.gamma, layer.beta]
                found.append([y, *tape.gradient(y, sources, tf.constant(upstream))])
    for a, b in zip(*found, strict=True):
        np.testing.assert_allclose(a, b, atol=2e-4)


def test_each_view_has_its_own_batch_statistics():
    x = np.concatenate([normal(16, 4), 5 + 3 * normal(16, 4)])
    layer = Norm("batch", views=2)
    halves = np.reshape(layer(x, training=True), (2, 16, 4))
    np.testing.assert_allclose([halves.mean(axis=1), halves.std(axis=1) - 1], 0, atol=1e-4)
    np.testing.assert_allclose(layer.mean, 0.1 * x.mean(axis=0), rtol=1e-4)


def test_a_bias_gradient_is_exact_in_bfloat16():
    layer = Linear(2, 2, dtype="mixed_bfloat16")
    with tf.GradientTape() as tape:
        y = layer(np.ones((4096, 2), np.float32))
    np.testing.assert_array_equal(tape.gradient(y, layer.bias), 4096)


def test_standardised_filters_ignore_their_scale_and_offset():
    layer = Conv((4, 3, 8), 2, 1, initializer="random_normal", standardize=True, use_bias=False)
    x = normal(2, 8, 8, 3)
    before = layer(x)
    layer.kernel.assign(7 * layer.kernel + normal(8))
    np.testing.assert_allclose(layer(x), before, atol=1e-3)


@pytest.mark.parametrize("size, stride, side", [(1, 1, 4), (1, 2, 4), (3, 1, 2), (3, 2, 7)])
def test_wide_convolutions_as_products_equal_tensorflows(size, stride, side):
    options = {"initializer": "random_normal", "standardize": False, "use_bias": False}
    layer, x = (
        Conv((size, 8, 256), stride, size // 2, **options),
        tf.constant(normal(2, side, side, 8)),
    )
    padding = [[0, 0], *[[size // 2] * 2] * 2, [0, 0]]
    with device.fusing(True), tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        pair = layer(x), tf.nn.conv2d(x, layer.kernel.value, stride, padding)
        losses = [tf.reduce_sum(tf.sin(y)) for y in pair]
    np.testing.assert_allclose(*pair, atol=1e-5)
    for a, b in zip(
        *(tape.gradient(loss, [x, layer.kernel.value]) for loss in losses), strict=True
    ):
        np.testing.assert_allclose(a, b, atol=1e-4)


def test_the_encoder_gives_the_recorded_codes(shared):
    saved, encoder = np.load(shared / "byol_encoder_dsprites.npz"), Encoder(Backbone())
    encoder.set_weights(
        [saved[f"{n}_{i}"] for i in range(6) for n in ("kernel", "bias", "gamma", "beta")]
    )
    images = saved["example_images"][..., None].astype(np.float32)
    for batch in images, images.repeat(3, axis=3):
        np.testing.assert_allclose(encoder(batch), saved["example_codes"], atol=5e-4)


def test_resnet50_has_torchvisions_parameter_count():
    encoder = Encoder(Backbone("resnet50", norm="batch"))
    assert sum(np.prod(v.shape) for v in encoder.trainable_variables) == 25_557_032


def test_a_keypoint_is_the_centre_of_its_maps_energy():
    maps = normal(1, 4, 4, 2)
    centres = [ndimage.center_of_mass((m - m.mean()) ** 2) for m in maps[0].transpose(2, 0, 1)]
    expected = (np.transpose(centres).reshape(1, 4) + 0.5) / 2 - 1
    np.testing.assert_allclose(keypoints(maps), expected, atol=1e-5)
    np.testing.assert_allclose(keypoints(np.ones((1, 4, 4, 2))), 0, atol=1e-5)


@pytest.mark.parametrize("left", [0, 8, 24])
def test_moving_an_object_changes_where_and_not_what(left):
    backbone = Backbone("what_where", num_latent=64)
    images = np.zeros((2, 64, 64, 1), np.float32)
    images[0, 28:34, left : left + 6] = images[1, 28:34, 32:38] = 1
    what, rows, columns = np.split(np.diff(Encoder(backbone)(images), axis=0)[0], [56, 60])
    assert backbone.parts == (56, 8)
    np.testing.assert_allclose([*what, *rows], 0, atol=1e-5)
    assert np.abs(columns).max() > 1e-3


def painted(background, colour):
    image = np.tile(np.float32(background), (64, 64, 1))
    image[8:24, 32:48] = colour
    return image


@pytest.mark.parametrize("background, colour", [([0.2, 0.2, 0.9], [1, 0.5, 0]), ([0.8], [0.1])])
def test_the_silhouette_and_colours_of_a_plain_square(background, colour):
    silhouette, colours = silhouette_and_colours(painted(background, colour)[None])
    # The square has 1/16 of the pixels, so it is 15 times as far from the mean as the background.
    np.testing.assert_allclose(silhouette[0], painted([1 / 15**2], [1]), rtol=1e-3)
    ground, figure = np.resize(background, 3), np.resize(colour, 3)
    expected = [*(15 * ground + figure) / 16, *(ground + 15 * figure) / 16]
    np.testing.assert_allclose(colours[0, 0, 0], expected, atol=1e-4)
    assert all(np.isfinite(x).all() for x in silhouette_and_colours(np.ones((1, 64, 64, 3))))


def test_repainting_an_image_changes_only_its_colour_codes():
    backbone = Backbone("what_where_colour", num_latent=64)
    images = np.stack([painted([0, 0, 0], [1, 0.5, 0]), painted([1, 1, 1], [0, 0, 1])])
    change = np.abs(np.diff(Encoder(backbone)(images), axis=0)[0])
    assert backbone.parts == (48, 8, 8)
    assert change[:56].max() < 1e-5 < 1e-3 < change[56:].max()


def test_each_part_has_a_head_of_its_own():
    heads, x = Heads([3, 2], Head([8, 4]), "float32"), normal(6, 5)
    change = np.abs(heads(x + np.float32([0, 0, 0, 1, 1])) - heads(x)).max(axis=0)
    assert not change[:4].any() and change[4:].all()


def test_groups_that_do_not_divide_are_refused_with_a_divisor():
    with pytest.raises(ConfigError, match=r"groups=4 cannot split 10 channels.*such as 2"):
        Backbone(num_latent=10)


def test_sgd_follows_a_cosine_and_adds_the_decay_to_the_gradient():
    weight = keras.Variable([2.0])
    optimizer = Optimization("sgd", 0.1, weight_decay=0.5, momentum=0).make(steps=2)
    for _ in range(2):
        optimizer.apply([tf.ones(1)], [weight])
    first = 2 - 0.1 * (1 + 0.5 * 2)
    np.testing.assert_allclose(weight, first - 0.05 * (1 + 0.5 * first), rtol=1e-6)


def test_spread_ignores_scale_and_sees_a_constant_code():
    codes = normal(200, 8)
    assert collapse.spread(1e-6 * codes) == pytest.approx(1, abs=0.01)
    assert collapse.health(5 + 1e-3 * codes, unit_prior=False)["collapsed"]
    assert collapse.health(1e-3 * codes, unit_prior=True)["collapsed"]
    assert not collapse.health(1e-3 * codes, unit_prior=False)["collapsed"]
