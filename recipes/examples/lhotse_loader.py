"""Usage: lhotse_loader.py CUTS.jsonl.gz

Enhance a Lhotse CutSet's filter banks on the fly, in a data loader's workers, and print each matrix's shape
and mean.
"""

import sys

import numpy as np
from lhotse import CutSet
from torch.utils.data import DataLoader, Dataset

from gsplit_enhance import AudioEnhancer, FbankOptions, load_model

# Lhotse's default Fbank. With no dither, samples within ±1 stay on that scale, as icefall's models expect.
FRONT_END = FbankOptions(num_mel_bins=80, dither=0, snip_edges=False, high_freq=-400)


class EnhancedCuts(Dataset):
    def __init__(self, cuts: CutSet) -> None:
        self.cuts = list(cuts)
        self.enhancer = AudioEnhancer(load_model("builtin:general"))

    def __len__(self) -> int:
        return len(self.cuts)

    def __getitem__(self, index: int) -> tuple[str, np.ndarray]:
        cut = self.cuts[index]
        return cut.id, self.enhancer.features(cut.load_audio()[0], FRONT_END, cut.sampling_rate).means


if __name__ == "__main__":
    for key, features in DataLoader(
        EnhancedCuts(CutSet.from_file(sys.argv[1])), batch_size=None, num_workers=2
    ):
        print(key, *features.shape, f"{features.mean():.4f}")
