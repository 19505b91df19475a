"""Finds the word classes of "wwt-open", and which of them follow each other in the training captions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from captioning.core.checkpoints import Patterns
from captioning.core.english.lexicon import Tag
from captioning.core.english.phrases import is_thing, parse
from captioning.core.tokens import ARTICLES, END_WORD, SPECIAL, START, Vocabulary, tokenize
from captioning.models.wwt.grammar import ADJECTIVE, ANY, MASS, NOUN, PLURAL, SINGULAR, context_after, is_a_noun

_PARSED_USES = 60  # of each word; more would hardly change its class
_OWN_CLASS = 40  # uses, from which a word that is no adjective and names no thing is a class by itself
_COUNTED = 0.12  # a noun is a mass if fewer of its phrases start with "a"
_QUANTIFIERS = ("few", "many", "several", "various", "multiple", "other", "different")  # they call for a plural
_ALSO_A_NOUN = 0.2  # an adjective with so many uses as a noun, such as "remote", is a class by itself
_FEWEST_PHRASES = 5  # to tell that
# People slip too. In many captions, a pattern must be more than a slip.
_MANY_CAPTIONS = 5000
_FEWEST_USES = 3
_RAREST = 0.08  # of how often the class would follow by chance
_SLIPS = (("a", ADJECTIVE, END_WORD), ("a", MASS, END_WORD))  # a few nouns hide in these classes, but most do not fit
_WELL_KNOWN = 100  # uses of a context. After a rarer one, only its last class counts


def find_patterns(captions: Sequence[str], vocabulary: Vocabulary, known: Patterns | None = None) -> Patterns:
    """`known` are those of the model that training started from. They are all kept."""
    known = known or Patterns([], [], [])
    sentences = [vocabulary.joined(tokenize(caption)) for caption in captions]
    classes = [*known.classes, *_classes(sentences, vocabulary)[len(known.classes) :]]
    class_of = dict(zip(vocabulary.words, classes, strict=True))

    is_many = len(sentences) >= _MANY_CAPTIONS
    whole = [words for words in sentences if all(word in vocabulary for word in words)]
    triples = _triples([[class_of[word] for word in (*words, END_WORD)] for words in whole], is_many=is_many)

    neighbours = Counter(pair for words in sentences for pair in pairwise(words) if set(pair) <= class_of.keys())
    pairs = [
        pair
        for pair, count in neighbours.items()
        if pair[0] in ARTICLES
        or (all(is_a_noun(class_of[word]) for word in pair) and (count >= _FEWEST_USES or not is_many))
    ]
    return Patterns(classes, sorted({*known.triples, *triples}), sorted({*known.pairs, *pairs}))


def _triples(sentences: Sequence[Sequence[str]], *, is_many: bool) -> list[tuple[str, str, str]]:
    """From sentences of classes."""
    following: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for classes in sentences:
        context = (SPECIAL[START], SPECIAL[START])
        for word_class in classes:
            following[context][word_class] += 1
            following[ANY, context[1]][word_class] += 1
            context = context_after(context, word_class)
    if not is_many:
        return [(*context, word_class) for context, counts in following.items() for word_class in counts]

    uses = Counter(word_class for classes in sentences for word_class in classes)
    shares = {word_class: count / uses.total() for word_class, count in uses.items()}
    return [
        (*context, word_class)
        for context, counts in following.items()
        if counts.total() >= _WELL_KNOWN or context[0] == ANY
        for word_class, count in counts.items()
        if count >= max(_FEWEST_USES, _RAREST * counts.total() * shares[word_class])
        and (*context, word_class) not in _SLIPS
    ]


def _classes(sentences: Sequence[Sequence[str]], vocabulary: Vocabulary) -> list[str]:
    """Each word's, by what it mostly is in these sentences."""
    uses = Counter(word for words in sentences for word in words)
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    is_counted: dict[str, list[bool]] = defaultdict(list)
    for words in sentences:
        if all(kinds[word].total() >= _PARSED_USES for word in words):
            continue
        parsed = parse(words)
        for token in parsed.tokens:
            word = words[token.positions[-1]]
            if token.tag is Tag.ADJECTIVE and word not in _QUANTIFIERS:
                kinds[word][ADJECTIVE] += 1
            elif token.tag is Tag.NOUN and (is_thing(token) or uses[word] < _OWN_CLASS):
                kinds[word][PLURAL if token.is_plural else SINGULAR] += 1
            elif token.tag is Tag.NOUN:
                kinds[word][f"{NOUN} {word}"] += 1
            else:
                kinds[word][word if uses[word] >= _OWN_CLASS else _kind_of_rare_word(word, token.tag)] += 1
        for phrase in parsed.phrases:
            opener = phrase.opener.text if phrase.opener else ""
            is_counted[words[phrase.head.positions[-1]]].append(opener in ("a", "an"))

    def class_of(word: str) -> str:
        if word == "an":
            return class_of("a")
        kind = max(kinds[word], key=kinds[word].__getitem__, default=word)
        if kind == ADJECTIVE and kinds[word][SINGULAR] > _ALSO_A_NOUN * kinds[word].total():
            return word
        counted = is_counted[word]
        is_a_mass = len(counted) >= _FEWEST_PHRASES and sum(counted) < _COUNTED * len(counted)
        return MASS if kind == SINGULAR and is_a_mass else kind

    return [class_of(word) for word in vocabulary.words]


def _kind_of_rare_word(word: str, tag: Tag) -> str:
    return tag.name + next((f"-{ending}" for ending in ("ing", "ed", "s") if word.endswith(ending)), "")
