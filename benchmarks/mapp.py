"""bertspace's pseudoword fitter against the published recipe, on the CPU.

python benchmarks/mapp.py time     whole fits against timed steps of the recipe, in alternation
python benchmarks/mapp.py loss     the loss of each fit against that of one full start of the recipe

Exits with 1 if the fitter is under 300 times faster, or if its median loss is higher.
"""

import argparse
import sys
import time
from collections import deque
from itertools import islice

import mapp_recipe as recipe
import numpy as np
import torch
from transformers.utils import logging

from bertspace.analysis.mapp.fitting import Problem, fit_all, start_of
from bertspace.analysis.mapp.settings import DEFAULT_MODEL, FitSettings
from bertspace.analysis.mapp.sites import site_of
from bertspace.encoder.masked import load_masked_model
from bertspace.encoder.pieces import load_tokenizer
from bertspace.encoder.source import find_model
from bertspace.inputs.probes import Findings, make_probe

LEAST_RATIO = 300
# The first eight are the examples in the authors' talk. The last word of each is masked.
PROBES = [
    ("The dinner is on Monday.", "on"),
    ("The event is in London.", "in"),
    ("The event is in August.", "in"),
    ("The book is for him.", "for"),
    ("The book is for viewing.", "for"),
    ("The clip is about a queen.", "about"),
    ("I started the car.", "started"),
    ("I had slept.", "had"),
    ("It rained for days.", "for"),
    ("She had soup.", "had"),
    ("He will run the hotel.", "run"),
    ("We ate rice with pleasure.", "with"),
]


def problems_for(source, model, start="word"):
    tokenizer = load_tokenizer(source)
    sites = [site_of(make_probe(Findings(""), *probe), tokenizer, source.max_length) for probe in PROBES]
    targets = model.targets([site.whole for site in sites], [site.position for site in sites])
    return [
        Problem((s.cloze,), target[None], s.identity, start) for s, target in zip(sites, targets, strict=True)
    ]


def fitted(model, problems):
    return [fit for _, fit in sorted(fit_all(model, problems, FitSettings.of()), key=lambda found: found[0])]


def lean(network, model, problems):
    clozes, targets = [one.clozes[0] for one in problems], np.concatenate([one.targets for one in problems])
    return recipe.lean_steps(network, clozes, targets, [start_of(model, one, seed=0) for one in problems])


def seconds(work, *arguments):
    """Wall time, and the processor time of all threads."""
    began = time.perf_counter(), time.process_time()
    work(*arguments)
    return np.array([time.perf_counter(), time.process_time()]) - began


def take(steps, count):
    deque(islice(steps, count), maxlen=0)


def compare_time(source, model, rounds, steps):
    problems, network, lean_network = problems_for(source, model), *(recipe.load(source.folder) for _ in "ab")
    ours, theirs = [], {"published recipe": [], "lean recipe": []}
    for one in problems[:rounds]:
        ours.append(seconds(fitted, model, problems) / len(problems))
        ways = (
            recipe.published_steps(network, one.clozes[0], one.targets[0]),
            lean(lean_network, model, [one]),
        )
        for times, way in zip(theirs.values(), ways, strict=True):
            take(way, 2)  # the first steps allocate the optimiser's state
            times.append(seconds(take, way, steps) / steps * recipe.STEPS * recipe.STARTS)
    print(
        f"Seconds a pseudoword: {rounds} rounds, each of {len(problems)} whole fits and {steps} recipe steps"
    )
    print(f"{'':18}{'wall':>9}{'CPU':>9}{'wall ratio':>12}{'CPU ratio':>11}   wall ratio by round")
    for name, times in {"bertspace": ours, **theirs}.items():
        (wall, cpu), ratios = np.mean(times, axis=0), np.sum(times, axis=0) / np.sum(ours, axis=0)
        by_round = " ".join(f"{ratio:.0f}" for ratio in np.divide(times, ours)[:, 0])
        print(f"{name:18}{wall:9.2f}{cpu:9.2f}{ratios[0]:12.0f}{ratios[1]:11.0f}   {by_round}")
    return np.sum(theirs["published recipe"], axis=0)[0] >= LEAST_RATIO * np.sum(ours, axis=0)[0]


def compare_loss(source, model):
    problems, network = problems_for(source, model), recipe.load(source.folder)
    fits = fitted(model, problems)
    # Both losses are computed by transformers, so that the fitter does not mark its own work.
    clozes, targets = [one.clozes[0] for one in problems], np.concatenate([one.targets for one in problems])
    _, ours = next(recipe.lean_steps(network, clozes, targets, [fit.vector for fit in fits]))
    [(vectors, theirs)] = deque(lean(network, model, problems_for(source, model, "random-1")), maxlen=1)
    print(f"{'':30}{'loss':>8}{'norm':>7}{'evaluations':>13}{'recipe loss':>13}{'norm':>7}")
    for (sentence, _), fit, our, their, vector in zip(PROBES, fits, ours, theirs, vectors, strict=True):
        print(
            f"{sentence:30}{our:8.3f}{fit.norm:7.1f}{fit.evaluations:13}{their:13.3f}{np.linalg.norm(vector):7.1f}"
        )
    print(f"{'median':30}{np.median(ours):8.3f}{'':20}{np.median(theirs):13.3f}")
    return np.median(ours) <= np.median(theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["time", "loss"])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--rounds", type=int, default=2, choices=range(1, len(PROBES) + 1), metavar="N")
    parser.add_argument("--steps", type=int, default=20, help="steps of the recipe to time in each round")
    options = parser.parse_args()
    logging.disable_progress_bar()
    source = find_model(options.model)
    model = load_masked_model(source, "cpu")
    print(f"{source.name}, PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    if options.part == "time":
        return not compare_time(source, model, options.rounds, options.steps)
    return not compare_loss(source, model)


if __name__ == "__main__":
    sys.exit(int(main()))
