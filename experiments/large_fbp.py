"""Compare the learned FBP window at 512×512 with the standard ones, and print the peak memory.

python experiments/large_fbp.py
"""

import resource
import time

import jax

import spectralreg as sr

geometry = sr.ParallelBeam((512, 512), views=360, pixel_size=1 / 512, model="strip")
train, test = sr.ellipses(jax.random.key(0), 32, (512, 512)).reshape(2, 16, 512, 512)
for noise_level in (0.002, 0.01):
    noise, start_time = sr.WhiteNoise(noise_level), time.perf_counter()
    model = jax.block_until_ready(sr.learn(geometry, train, noise))
    print(f"δ = {noise_level}, learned in {time.perf_counter() - start_time:.0f} s")
    print(sr.compare(jax.random.key(1), model, test, tv_count=0), end="\n\n")
print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")
