"""Usage: transcribe_with_whisper.py RECORDING...

Enhance recordings of up to 30 seconds at 16 kHz, and print what Whisper hears in each.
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
    for path in sys.argv[1:]:
        noisy, rate = soundfile.read(path, dtype="float32")
        heard = processor(enhancer.audio(noisy, rate), sampling_rate=rate, return_tensors="pt")
        print(
            path,
            processor.decode(whisper.generate(heard.input_features)[0], skip_special_tokens=True).strip(),
        )
