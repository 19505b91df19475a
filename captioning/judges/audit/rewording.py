"""Says a true caption again in other words, by plain text replacement. Nothing here reads the judge's tables."""

import re
from random import Random

_CHAT_PHRASINGS = (
    "The image shows {}. It appears calm overall.",
    "In this picture, we can see {}.",
    "This is a photo of {}. The overall mood is relaxed and natural.",
    "Sure! Here is a description of the image: {}.",
    "The photograph captures {}, giving the viewer a sense of everyday life.",
    "It looks like {}. The lighting is soft, and the composition draws attention to the main subject.",
    "**Caption:** {}. Let me know if you would like more detail!",
    "The scene depicts {}. There is no visible text, and the background is slightly out of focus.",
)
_CHANGE_FRAMES = (
    "{}",
    "{}.",
    "It looks like {}.",
    "Comparing the two images, {}.",
    "The main difference is that {}.",
    "{}. Everything else looks the same.",
)
# A phrase, and others that mean the same. {is} and {has} agree with the phrase's own verb.
_PARAPHRASES = {
    r"(is|are) (?:now )?(?:gone|missing|no longer (?:there|present|visible))$|(has|have) disappeared$": (
        "{has} vanished",
        "{has} been removed",
        "{has} been taken away",
        "{is} not there anymore",
        "can no longer be seen",
        "{is} absent from the second image",
        "{is} nowhere to be found",
        "left the scene",
    ),
    r"(has|have) (?:appeared|been added|been newly placed)": (
        "{has} shown up",
        "{has} arrived",
        "{is} now present",
        "can now be seen",
        "{has} been inserted",
        "came into view",
        "{has} turned up",
    ),
    r"\b(?:(?:has|have) )?moved(?= to the (?:left|right)$)": ("shifted", "went", "slid", "was pushed", "travelled"),
    r"(has|have) moved$|\bmoved$|changed its location|(is|are) in a different (?:location|position)": (
        "{has} shifted",
        "{has} been relocated",
        "changed position",
        "{is} somewhere else now",
        "{is} not in the same place",
        "{has} been repositioned",
    ),
    r"(?:changed to|turned|became)(?= (?:red|orange|yellow|green|blue|purple|pink|brown|gray|cyan)\b)": (
        "is now",
        "was painted",
        "has been recolored",
        "changed its colour to",
        "now looks",
    ),
    r"^(?:there is no (?:change|difference)|no change (?:was made|has occurred)|nothing (?:has changed|was modified))$"
    r"|^the (?:scene remains the same|scene is the same as before|two scenes seem identical)$": (
        "the two pictures look alike",
        "I cannot see any difference",
        "everything is unchanged",
        "both images are the same",
        "nothing is different",
        "the scene did not change",
    ),
    r"\bon the left$": ("on the left side", "at the left of the picture", "on the left-hand side"),
    r"\bon the right$": ("on the right side", "at the right of the picture", "on the right-hand side"),
    r"\bin the middle\b": ("in the centre", "in the center"),
    r"\b(?:after|second) (?:image|picture|photo)\b": ("later picture", "2nd photo", "second frame"),
    r"\b(?:before|first) (?:image|picture|photo)\b": ("earlier picture", "1st photo", "original image"),
    r"\bcar\b": ("automobile", "vehicle"),
    r"\bcars\b": ("automobiles", "vehicles"),
    r"\btruck\b": ("lorry", "vehicle"),
    r"\bperson\b": ("individual", "pedestrian"),
    r"\bpeople\b": ("persons", "folks", "pedestrians"),
    r"\bman\b": ("guy", "gentleman", "person"),
    r"\bwoman\b": ("lady", "person"),
    r"\bchild\b": ("kid", "youngster"),
    r"\bdog\b": ("puppy", "hound", "animal"),
    r"\bbike\b": ("bicycle", "cycle"),
    r"\bmotorcycle\b": ("motorbike",),
    r"\bgr[ae]y\b": ("gray", "grey"),
    r"\bpurple\b": ("violet",),
}


def as_chat(caption: str, rng: Random) -> str:
    sentence = caption.rstrip(" .")
    return rng.choice(_CHAT_PHRASINGS).format(sentence[:1].lower() + sentence[1:])


def reworded_change(caption: str, rng: Random) -> str | None:
    """With every phrase replaced that has a paraphrase; None if there is no such phrase."""
    clauses = caption.split(" and ")
    for pattern, paraphrases in _PARAPHRASES.items():
        clauses = [_paraphrased(clause, pattern, rng.choice(paraphrases)) for clause in clauses]
    reworded = " and ".join(clauses)
    return None if reworded == caption else rng.choice(_CHANGE_FRAMES).format(reworded)


def _paraphrased(clause: str, pattern: str, paraphrase: str) -> str:
    def agreeing(match: re.Match[str]) -> str:
        is_plural = "are" in match.groups() or "have" in match.groups()
        return paraphrase.format_map({"is": "are", "has": "have"} if is_plural else {"is": "is", "has": "has"})

    return re.sub(pattern, agreeing, clause)
