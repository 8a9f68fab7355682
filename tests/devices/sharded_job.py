"""Compare results on sharded inputs with those on one device. The tests run it in subprocesses."""

import sys

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import spectralreg as sr

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 2 if sys.argv[1:] else 4)
if sys.argv[1:]:
    address = f"127.0.0.1:{sys.argv[1]}"
    options = {"coordinator_bind_address": address, "cluster_detection_method": "deactivate"}
    jax.distributed.initialize(address, 2, int(sys.argv[2]), initialization_timeout=120, **options)
MESH = jax.make_mesh((4,), ("images",), (AxisType.Auto,))


def shard_array(values):
    """Return `values` as a global array, to which each process contributes only its local shard."""
    local_shard = np.split(np.asarray(values), jax.process_count())[jax.process_index()]
    sharding = NamedSharding(MESH, PartitionSpec("images"))
    return jax.make_array_from_process_local_data(sharding, local_shard)


def assert_shards_close(actual, expected, is_split=False):
    if is_split:
        assert {len(shard.data) for shard in actual.addressable_shards} == {len(actual) // 4}
    for shard in actual.addressable_shards:
        np.testing.assert_allclose(shard.data, np.asarray(expected)[shard.index], 1e-9, 1e-12)


rng, noise = np.random.default_rng(0), sr.WhiteNoise(relative=0.1)
images = rng.random((16, 6, 6))
for operator in sr.radon(sr.ParallelBeam((6, 6), views=4)), sr.convolution([[1, 3]], (6, 6)):
    model, data = sr.learn(operator, images, noise, subtract_mean=True), operator(images)
    sharded_model = sr.learn(operator, shard_array(images), noise, subtract_mean=True)
    assert_shards_close(sharded_model.filter, model.filter)
    assert_shards_close(sharded_model(shard_array(data)), model(data), is_split=True)
    assert_shards_close(operator(shard_array(images)), data, is_split=True)

sigma, samples = np.array([1, 0.5, 0.1]), rng.normal(size=(2, 16, 3))
fits = (
    sr.fit(sr.Adversarial(), sr.Samples(sigma, *pair))
    for pair in (map(shard_array, samples), samples)
)
assert_shards_close(*(fit.filter for fit in fits))

powers = rng.random((3, 4, 5))
studies = [
    sr.generalization(jax.random.key(0), sr.Spectra(*sequences), 6, trials=20).trials
    for sequences in (map(shard_array, powers), powers)
]
assert_shards_close(*studies, is_split=True)

for job, argument in (
    (lambda pair: sr.fit(sr.Adversarial(), sr.Samples(sigma, *pair)).filter, samples),
    (
        lambda sequences: sr.generalization(jax.random.key(0), sr.Spectra(*sequences), 6).trials,
        powers,
    ),
):
    assert "all-gather" not in jax.jit(job).lower([*map(shard_array, argument)]).compile().as_text()

images[-1] = np.nan
try:
    operator(shard_array(images))
except ValueError as error:
    print(error)
