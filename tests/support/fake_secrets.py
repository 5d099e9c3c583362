"""Made-up credentials. They are built at run time, so that no scanner trips over this repository."""

import random
import string


def noise(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "7" + "".join(random.Random(f"{length}:{seed}").choices(alphabet, k=length - 1))


def github_token(seed=0):
    return "ghp" + "_" + noise(36, seed=seed)
