"""Which tests `make quick` leaves out, and in which order the files run."""

import re

# Whole files, roughly the longest first.
SLOW_FILES = [
    "test_adapting.py",
    "test_training.py",
    "test_reproducing.py",
    "test_gpu_check.py",
    "test_devices.py",
    "test_hf_models.py",
    "test_eyes.py",
    "test_api.py",
    "test_hf_commands.py",
    "test_colab.py",
    "test_space.py",
    "test_stages.py",
    "test_destinations.py",
    "test_shortages.py",
    "test_shipped.py",
    "test_publishing.py",
]
# These start a browser or the app, download a backbone, or read public data.
SLOW_FIXTURES = {"browser", "address", "change_model", "theme_model", "data"}
# In the other files, the tests whose names match. They download a backbone, start Java or take ten seconds.
SLOW_TESTS = {
    "test_analysis.py": "bundled_run",
    "test_backbones.py": "megabyte_of_zeros",
    "test_captioners.py": "one_picture_twice|wide_picture|is_chosen|second_shot|drawn_table",
    "test_checkpoints.py": "a_copy_loads",
    "test_claims.py": "its_table",
    "test_cli.py": "shipped_model|folder_to_exports|chooses_the_photo_model",
    "test_edits.py": "its_pairs|shipped_model",
    "test_frozen.py": "dinov2|resnet50|things-named|wwt-open",
    "test_looking.py": "examples_checks",
    "test_protocol.py": "one_stroke",
    "test_python.py": "example_notebook",
    "test_relations.py": "takes_a_step",
    "test_scoring.py": "line_breaks|java_one|time_limit",
    "test_stored.py": "made_again_finds",
}


def is_of_the_page(item):
    return item.path.parent.name == "page"


def is_slow(item):
    if is_of_the_page(item) or item.path.name in SLOW_FILES or SLOW_FIXTURES.intersection(item.fixturenames):
        return True
    return item.path.name in SLOW_TESTS and bool(re.search(SLOW_TESTS[item.path.name], item.name))


def place_in_line(item):
    """The page's files come first and together, so that each worker starts its browser and its apps once.

    Long files come before short ones, so that no worker is left alone with a long one at the end.
    """
    if is_of_the_page(item):
        return -1
    return SLOW_FILES.index(item.path.name) if item.path.name in SLOW_FILES else len(SLOW_FILES)
