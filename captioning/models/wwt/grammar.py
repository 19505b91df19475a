"""Keeps a caption of "wwt-open" to the patterns of its training captions. It is frozen.

The ties press the decoder to say each detected concept, if need be where it does not belong: "sitting on the lays".
So each word has a *class*, and the search shuns a word whose class never followed the two classes before it.
`train/wwt/grammar.py` finds the classes and the patterns.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.checkpoints import Patterns
from captioning.core.decoding import State, Step
from captioning.core.tokens import ARTICLES, START, Vocabulary
from captioning.models.wwt.nouns import takes_an

# Any other class is a frequent word by itself, or a kind of rare word.
ADJECTIVE = "ADJECTIVE"
NOUN = "NOUN"  # starts the name of every class of nouns
SINGULAR, PLURAL, MASS = f"{NOUN} SINGULAR", f"{NOUN} PLURAL", f"{NOUN} MASS"
ANY = "ANY"  # in a context, stands for every earlier class that has no patterns of its own
PENALTY = 15.0  # on a word's log probability. It is finite, so that a caption can go on where nothing fits
_ANYTHING = 0  # the row of a context that training never saw, such as one that was forced


def is_a_noun(word_class: str) -> bool:
    return word_class.startswith(NOUN)


def context_after(context: tuple[str, str], word_class: str) -> tuple[str, str]:
    """Adjectives drop out of it, so that "a" is still in sight at the end of "a big black and white dog"."""
    earlier, last = context
    return (earlier if last == ADJECTIVE or context == ("a", "and") else last), word_class


class Grammar(nn.Module):
    classes: Tensor  # of each word
    is_a_noun: Tensor  # for each class
    names_a_thing: Tensor  # for each word
    rows: Tensor  # [classes, classes]: each context's row in `may_follow`
    may_follow: Tensor  # [contexts, classes]
    follower_rows: Tensor  # each word's row in `followers`
    followers: Tensor  # [first words, words]: what may follow a noun or an article, as "court" follows "tennis"
    article_words: Tensor
    articles: Tensor  # for each word: 1 if it takes "an", and −1 if it takes "a"

    def __init__(self, patterns: Patterns, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.names = sorted({*patterns.classes, ADJECTIVE, ANY, SINGULAR, "a", "and"})
        number_of = {name: number for number, name in enumerate(self.names)}
        self.a, self.an = vocabulary.encode(["a", "an"])

        triples = torch.tensor([[number_of[name] for name in triple] for triple in patterns.triples]).view(-1, 3)
        contexts, context_of = triples[:, :2].unique(dim=0, return_inverse=True)
        rows = torch.full((len(self.names),) * 2, _ANYTHING)
        rows[contexts[:, 0], contexts[:, 1]] = 1 + torch.arange(len(contexts))
        rows = rows.where(rows != _ANYTHING, rows[number_of[ANY]])
        may_follow = torch.zeros(1 + len(contexts), len(self.names), dtype=torch.bool)
        may_follow[_ANYTHING] = True
        may_follow[1 + context_of, triples[:, 2]] = True

        pairs = torch.tensor([vocabulary.encode(pair) for pair in patterns.pairs], dtype=torch.long).view(-1, 2)
        firsts, first_of = pairs[:, 0].unique(return_inverse=True)
        follower_rows = torch.zeros(len(vocabulary), dtype=torch.long)
        follower_rows[firsts] = 1 + torch.arange(len(firsts))
        followers = torch.zeros(1 + len(firsts), len(vocabulary), dtype=torch.bool)
        followers[1 + first_of, pairs[:, 1]] = True

        classes = torch.tensor([number_of[name] for name in patterns.classes])
        tables = {
            "classes": classes,
            "is_a_noun": torch.tensor([is_a_noun(name) for name in self.names]),
            "names_a_thing": torch.tensor([name in (SINGULAR, PLURAL, MASS) for name in patterns.classes]),
            "article_words": torch.tensor(vocabulary.encode(ARTICLES)),
            "rows": rows,
            "may_follow": may_follow,
            "follower_rows": follower_rows,
            "followers": followers,
            "articles": torch.tensor([1.0 if takes_an(word) else -1.0 for word in vocabulary.words]),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def enforced(self, step: Step, borrowed: Tensor, slot_articles: Tensor) -> Step:
        """The last two say of the slots' words what `Slots` does. The context goes behind the state of `step`."""
        photos, learned = len(borrowed), len(self.classes)
        classes = torch.cat([self.classes.expand(photos, -1), self._classes_of_slot_words(borrowed)], 1)
        articles = torch.cat([self.articles.expand(photos, -1), slot_articles], 1)[:, None]
        are_nouns = self.is_a_noun[classes][:, None]
        adjective, a, conjunction = map(self.names.index, (ADJECTIVE, "a", "and"))

        def grammatical(words: Tensor, state: State) -> tuple[Tensor, State]:
            own = classes.gather(1, words)
            earlier, last = state[-2:] or (own, own)
            drops_out = (last == adjective) | ((earlier == a) & (last == conjunction))  # as in `context_after`
            earlier = torch.where(drops_out, earlier, last)
            fits = self.may_follow[self.rows[earlier, own]].gather(-1, classes[:, None].expand(-1, words.shape[1], -1))

            # Classes are too coarse in two places: after a noun, and after an article.
            was_seen = self.followers[self.follower_rows[words.where(words < learned, START)]]
            slot_words = (0, borrowed.shape[1])
            fits &= F.pad(was_seen, slot_words, value=False) | ~(are_nouns & self.is_a_noun[own][..., None])
            fits &= F.pad(was_seen, slot_words, value=True) | ~torch.isin(words, self.article_words)[..., None]
            article_said = (words == self.an).float() - (words == self.a).float()
            fits &= article_said[..., None] * articles >= 0

            log_probabilities, state = step(words, state[:-2])
            return log_probabilities - PENALTY * ~fits, (*state, earlier, own)

        return grammatical

    def _classes_of_slot_words(self, borrowed: Tensor) -> Tensor:
        """The class of nouns that most of a word's relatives have: "guacamole" is a mass, like "cheese"."""
        votes = borrowed.new_zeros(*borrowed.shape[:2], len(self.names)).index_add_(-1, self.classes, borrowed)
        return (votes + self.is_a_noun).argmax(-1)
