"""The terms of the report and of the manual. The report defines each where it first appears."""

import re
from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    """A term and its meaning. `pattern` finds it in a text; a term without one is for the manual alone."""

    name: str
    pattern: str | None
    meaning: str

    def is_in(self, text: str) -> bool:
        return bool(
            self.pattern
            and re.search(rf"(?<![\w-])(?:{self.pattern})(?![\w-])", text, re.IGNORECASE | re.MULTILINE)
        )


# A meaning uses only terms that stand above it.
TERMS = (
    Term(
        "token",
        "tokens?",
        "One piece of text at one place. The model cuts a rare word into several pieces, such as “her” and "
        "“##on”, and adds special ones that mark where a text begins and ends.",
    ),
    Term(
        "type",
        "types?",
        "A word piece, wherever it occurs: every “bank” in the corpus is a token of one type.",
    ),
    Term(
        "vector",
        "vectors?",
        "The list of numbers that the model gives to a token, which depends on the whole sentence. Think of "
        "it as a point: uses that the model treats alike lie near each other.",
    ),
    Term(
        "layer",
        "layers?",
        "The model works in steps, and gives every token a new vector in each. Layer 0 knows only the type "
        "and its place, and later ones take in more context.",
    ),
    Term(
        "input",
        "inputs?",
        "What the model reads at once: a sentence or part of one, a pair, or a stretch of a document.",
    ),
    Term(
        "segment",
        "segments?",
        "Which sentence of a pair a token is in, the first or the second. BERT is told so with every token.",
    ),
    Term("position", "positions?", "A token's place in its input, counted from 0."),
    Term(
        "centroid", "centroids?", "The average of some vectors, such as all those of one type: their centre."
    ),
    Term(
        "silhouette",
        "silhouettes?",
        "How well a token sits in its own group, from −1 to 1. It is 1 at the group's centroid, 0 if another "
        "group's centroid is just as near, and below 0 if that one is nearer. Well separated groups score "
        "above 0.5.",
    ),
    Term(
        "leave-one-out",
        "leave-one-out",
        "Measured against the other tokens only, so that a token is not compared with itself.",
    ),
    Term(
        "cosine",
        "cosines?",
        "How alike two vectors are in direction: 1 if the same, and 0 if they have nothing in common.",
    ),
    Term("MSE", "MSE", "Mean squared error: how far some tokens lie from a centroid, squared and averaged."),
    Term(
        "d",
        r"Cohen's d|(?<=[ ,])d(?= =|$)",
        "Cohen's d: the difference between two averages, divided by how much the values vary. By convention "
        "0.2 is small, 0.5 medium and 0.8 large. Its sign gives only the direction.",
    ),
    Term(
        "95% interval",
        "intervals?",
        "The range in which the figure would probably lie for another sample of such text.",
    ),
    Term(
        "null",
        "null",
        "The same figure after the groups have been shuffled, so that it shows what chance alone gives.",
    ),
    Term(
        "p",
        "p(?= =| is|,)",
        "How often chance alone would give so large a figure. A small p does not say that the effect is "
        "large.",
    ),
    Term(
        "q",
        "q(?= <| below| allows|$)",
        "Like p, but allowing for the many words tested: of those with q below 0.05, about one in twenty is "
        "there by chance.",
    ),
    Term(
        "jackknife, bootstrap",
        "jackknife|bootstrap|resampled?",
        "Ways to see how uncertain a figure is: it is computed again and again, with parts of the corpus "
        "left out or drawn anew.",
    ),
    Term(
        "rank-sum test",
        "rank-sum",
        "A test of whether the values of one set tend to be higher than those of another.",
    ),
    Term("log₁₀ p", "log₁₀", "A short way to write a tiny p: −3 stands for 0.001, and −6 for 0.000001."),
    Term("slot", "slots?", "The place of the first or of the second sentence, when the model reads two."),
    Term(
        "variance",
        "variance|standard deviation",
        "How much some values or vectors differ from their average. The standard deviation is its root.",
    ),
    Term("dimension", "dimensions?", "One of the numbers of a vector. BERT's usual size has 768."),
    Term(
        "standardized",
        "standardized|centered",
        "Centered vectors have the corpus's average taken off. Standardized ones also have every dimension "
        "scaled alike, so that no few of them decide a figure.",
    ),
    Term(
        "principal component",
        "principal components?",
        "A direction in which some vectors differ most. The first two give a flat map of them, by PCA.",
    ),
    Term(
        "anisotropy",
        "anisotropy",
        "How alike any two tokens are, whatever their words: their mean cosine, special ones left out.",
    ),
    Term(
        "self-similarity",
        "self-similarity",
        "The mean cosine of two tokens of one type. It is low for a context-bound word: one that its context "
        "changes much.",
    ),
    Term("IsoScore", "IsoScore", "1 if the vectors vary alike in all directions, and 0 if only in one."),
    Term(
        "cluster",
        "clusters?",
        "A group of uses that a program found to lie together. It need not be a dictionary's sense.",
    ),
    Term(
        "Spearman's correlation",
        "Spearman's",
        "How far two rankings agree: 1 if fully, 0 if they are unrelated, and −1 if they are opposite.",
    ),
    Term(
        "CKA",
        "CKA",
        "How alike two models arrange the same words: 1 if one's vectors are the other's turned and scaled, "
        "and near 0 if they are unrelated.",
    ),
    Term(
        "mask",
        "mask|masked",
        "A blank in a sentence. A masked model, such as BERT, has learnt to fill it in.",
    ),
    Term(
        "pseudoword",
        "pseudowords?",
        "An invented word, fitted so that the model reads it as it reads one use of a real word. What the "
        "model then predicts around it shows what that use's vector holds.",
    ),
    Term(
        "probe",
        None,
        "For `probe`, a simple formula that learns to tell a tag or a number from the vectors. For `mapp`, a "
        "sentence with one word to study, the focus, and another to mask.",
    ),
    Term(
        "control task",
        "control tasks?",
        "The same test with made-up answers, one for each word. It shows how much can be had from merely "
        "recognising the word.",
    ),
    Term("R²", "R²", "How well a number is predicted: 1 if exactly, and 0 if no better than by its average."),
    Term(
        "balanced accuracy",
        "balanced accuracy",
        "The share of right answers when every class counts alike, however rare it is.",
    ),
    Term(
        "area under the curve",
        "area under the curve",
        "How often a pair of uses with one sense is more alike, to the model, than a pair with two: 1 if "
        "always, and 0.5 by chance.",
    ),
    Term(
        "surprisal",
        "surprisal|nats",
        "How unexpected a word is to the model, in nats: 0 if it was certain, 2.3 if it gave the word one "
        "chance in ten, 4.6 for one in a hundred, and so on. A nat is 1.44 bits.",
    ),
    Term(
        "adjusted Rand index",
        "adjusted Rand index",
        "How far two ways of grouping the same uses agree. Purity is the share of the uses that have the "
        "commonest label of their cluster.",
    ),
    Term("word2vec", "word2vec", "An older kind of model, with one vector for a word whatever its sentence."),
    Term("run", None, "A folder with one corpus's vectors from one model, and all results computed on them."),
    Term("embed", None, "To have the model read a corpus, and store every token's vector."),
    Term(
        "document", None, "A file or a table's row. It has sentences, and may have metadata such as a year."
    ),
    Term("occurrence, use", None, "A whole word at one place. Its vector is made from those of its tokens."),
    Term("target", None, "An occurrence that the corpus itself marks, by a column of character spans."),
    Term("concordance", None, "A word's occurrences, each with its sentence."),
    Term(
        "label",
        None,
        "Your name for an occurrence's sense. One that you give is given; one that the model adds is spread.",
    ),
    Term("decoder", "decoders?", "A model such as GPT-2, in which a token sees only the text before it."),
    Term("t-SNE", None, "A way to map vectors that keeps near neighbours together, and distorts all else."),
    Term(
        "stale",
        None,
        "Said of a result from before texts were added, or before a change in the labels, clusters or other "
        "results that it rests on. It is hidden until computed again.",
    ),
)


def new_terms(text: str, known: Collection[Term]) -> list[Term]:
    """Return the terms that a text uses and that are not yet known, with those that their meanings use."""
    found: list[Term] = []
    for term in reversed(TERMS):
        if term not in known and any(map(term.is_in, (text, *(later.meaning for later in found)))):
            found.append(term)
    return found[::-1]
