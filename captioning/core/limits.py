"""Limits on input. Each is well above what people bring, and is enforced on the page and the API alike."""

MAX_PIXELS = 120_000_000  # above a 108-megapixel phone photo
MAX_UPLOAD_BYTES = 60_000_000
MAX_UPLOAD_FILES = 40
MAX_CAPTION_FILE_BYTES = 5_000_000  # of references, predictions or notes uploaded to the page
MAX_UPLOADED_MAP_VALUES = 20_000_000  # of all the maps of an uploaded predictions file
MAX_COPIED_RUN_BYTES = 100_000_000  # of a run to which a visitor adds predictions, in a copy
MAX_REQUEST_BYTES = 8_000_000  # of anything but an upload; the largest holds the notes of a run
MAX_CAPTION_WORDS = 600
MAX_CAPTION_CHARACTERS = 5000
MAX_JUDGED_CHARACTERS = 20_000  # of a caption that is only judged
MAX_PROMPT_CHARACTERS = 4000
MAX_TOKENS = 4096  # of a transformers model's answer
FIRST_TOKEN_LIMIT = 64  # that of the answers in runs of formats 2 and 3
MAX_BEAM = 10
MAX_NOISE = 1e30  # its deviation; much more would overflow a float32
MAX_DRAWS = 128
MAX_NOTE_CHARACTERS = 10_000
UPLOAD_LIFETIME_SECONDS = 3600
MAX_MAP_CELLS = 1024 * 1024  # of one map: a value for each pixel of a large input
