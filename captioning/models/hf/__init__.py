"""Vision-language models from Hugging Face transformers, behind the protocol."""
