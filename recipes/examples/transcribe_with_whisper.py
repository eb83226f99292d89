"""Usage: transcribe_with_whisper.py [--enhance] <WAV_SCP

Print what Whisper hears in each file of a wav.scp, of up to 30 seconds at 16 kHz, after enhancing it if
asked. Without --enhance it serves as evaluate-enhancer's --recogniser.
"""

import sys

import soundfile
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from gsplit_enhance import AudioEnhancer, load_model

WHISPER = "openai/whisper-tiny.en"

if __name__ == "__main__":
    enhancer = AudioEnhancer(load_model("builtin:general"))
    processor = WhisperProcessor.from_pretrained(WHISPER)
    whisper = WhisperForConditionalGeneration.from_pretrained(WHISPER)
    for key, path in (line.strip().split(maxsplit=1) for line in sys.stdin):
        samples, rate = soundfile.read(path, dtype="float32")
        if "--enhance" in sys.argv:
            samples = enhancer.audio(samples, rate)
        features = processor(samples, sampling_rate=rate, return_tensors="pt").input_features
        print(key, processor.decode(whisper.generate(features)[0], skip_special_tokens=True).strip())
