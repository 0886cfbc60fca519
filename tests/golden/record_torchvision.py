"""Write torchvision.npz, with torchvision 0.29.1: PYTHONPATH=tests/python python <this file>"""

import pickle

import numpy as np
import recipes
import torch
from recipes import as_array, built, picture
from torchvision import transforms as v1
from torchvision.transforms import v2

torch.manual_seed(0)
found = {}
for text in recipes.FIXED + recipes.FIXED_V2:
    for mode in ("RGB", "L"):
        found[f"{mode} {text}"] = as_array(built(text, v2)(picture(mode)))
for text in recipes.RANDOM:
    operation = built(text, v2)
    results = [as_array(operation(picture())) for _ in range(recipes.SAMPLES)]
    found[f"quantiles {text}"] = recipes.quantiles(results).astype("float32")
for text in recipes.MIXES:
    operation, images = built(text, v2), torch.zeros(2, 3, 18, 22)
    shares = [operation(images, torch.arange(2))[1][0, 0] for _ in range(recipes.SAMPLES)]
    found[f"quantiles {text}"] = np.quantile(shares, np.linspace(0.01, 0.99, 50))
for text in recipes.POLICIES:
    policy = built(text, v2)
    for name, (magnitudes, is_signed) in policy._AUGMENTATION_SPACE.items():
        results, table = [], magnitudes(31, 18, 22)
        for bin, sign in recipes.STRENGTHS:
            amount = 0.0 if table is None else float(table[bin]) * (sign if is_signed else 1)
            how = policy.interpolation, policy._fill
            results.append(policy._apply_image_or_video_transform(picture(), name, amount, *how))
        found[f"{name} {text}"] = np.stack(results)
both = recipes.FIXED + recipes.RANDOM
for name, module, texts in (("v1", v1, both), ("v2", v2, both + recipes.FIXED_V2 + recipes.MIXES)):
    for text in texts:
        found[f"{name} pickle {text}"] = np.frombuffer(pickle.dumps(built(text, module)), "uint8")
np.savez_compressed(recipes.GOLDEN, **found)
