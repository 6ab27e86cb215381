"""Choose the penalty, and find the share of wrong labels, on rows that pilots did not train on."""

import logging
from dataclasses import replace

import numpy as np

from w2v_torch.config import Settings
from w2v_torch.evaluation.calibration import fit_link, fit_noise, fit_temperature
from w2v_torch.evaluation.classification import log_losses
from w2v_torch.families.classifiers.data import Fold, LabelledData
from w2v_torch.families.classifiers.pilots import Pilots
from w2v_torch.inference.chances import softmax

log = logging.getLogger(__name__)

# The penalty is the L2 strength times the rows. The search begins in the middle of this ladder.
PENALTIES = (0.006, 0.02, 0.06, 0.2, 0.6, 2.0, 6.0)
USUAL = {"softmax": 3, "hinge": 4}
LEAST_GAIN = 0.01  # as a share of the held-out loss
NOISE_PENALTY = 0.6  # of the pilots that judge each row's label
FITTED_ROWS = 5_000  # of a fold, for its temperature
LEAST_ROWS = 20  # a label; with fewer, a right label too may look random to pilots
LEAST_NOISE = 0.1  # a smaller share of wrong labels does little harm, and is hard to tell from none
LEAST_EVIDENCE = 2.0  # the log likelihood that supposing noise must gain: a test at the 5% level
MOST_NOISE = 0.65  # a larger one is also what labels look like when pilots cannot learn them


def pilot_epochs(settings: Settings) -> int:
    return max(2, min((settings.trainer.epochs or 0) // 4, 10))


def choose_penalty(data: LabelledData, settings: Settings) -> tuple[float, float]:
    """Climb while the held-out loss falls by over its standard error. Also return the noise."""
    pilots, folds = Pilots(data, settings), data.judging_folds
    shares = np.concatenate([fold.held_shares for fold in folds])
    losses: dict[int, np.ndarray] = {}
    noises: dict[int, float] = {}

    def try_out(*rungs: int) -> None:
        found = pilots.scores(folds, [PENALTIES[at] for at in rungs], pilot_epochs(settings))
        for at, scores in zip(rungs, found, strict=True):
            losses[at], noises[at] = _judge(data, settings, scores, shares)

    def lead(challenger: int) -> float:
        """Over the best so far, in units of the least that is worth a move."""
        gains = losses[best] - losses[challenger]
        least = max(gains.std() / np.sqrt(len(gains)), LEAST_GAIN * losses[best].mean(), 1e-9)
        return float(gains.mean() / least)

    best = USUAL[settings.model.loss]
    try_out(best, best + 1)
    direction = 1 if lead(best + 1) > 0 else -1
    while 0 <= best + direction < len(PENALTIES):
        if best + direction not in losses:  # a spare core tries the rung after it meanwhile
            ahead = [best + direction, best + 2 * direction][: settings.threads]
            try_out(*(at for at in ahead if 0 <= at < len(PENALTIES)))
        if lead(best + direction) < 1:
            break
        best += direction
    tried = ", ".join(f"{PENALTIES[at]:g}: {losses[at].mean():.3f}" for at in sorted(losses))
    log.info(
        f"chose the penalty {PENALTIES[best]:g} / rows as optimizer.weight_decay, by the loss on "
        f"{len(shares):,} held-out rows ({tried})"
    )
    has_rows = len(data.groups) >= LEAST_ROWS * len(data.names)
    is_clear = has_rows and noises[best] <= MOST_NOISE
    return PENALTIES[best], noises[best] if is_clear else 0.0


def _judge(
    data: LabelledData, settings: Settings, scores: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each row's loss after calibration, and the share of labels that seem drawn at random."""
    if data.are_tags:
        link = fit_link(scores, shares > 0, data.plain_link(settings))
        return log_losses(link(scores), shares, are_tags=True), 0.0
    known = shares.any(axis=1)
    scores, shares = scores[known], shares[known]
    noise, _, losses = fit_noise(scores, shares.argmax(axis=1))
    if noise < LEAST_NOISE:
        return losses, 0.0
    without_noise = log_losses(softmax(scores / fit_temperature(scores, shares)), shares)
    return losses, noise if without_noise.sum() - losses.sum() >= LEAST_EVIDENCE else 0.0


def with_doubts(data: LabelledData, settings: Settings) -> LabelledData:
    """Weight each row by the chance that its label is right, as pilots that left it out see it.

    The validation rows train none of these pilots.
    """
    noise, weights = settings.model.label_noise, data.row_weights.copy()
    for fold in data.folds(never_trained=data.held):
        [scores] = Pilots(data, settings).scores([fold], [NOISE_PENALTY], pilot_epochs(settings))
        true, some = data.labels.values[fold.held], slice(0, None, len(scores) // FITTED_ROWS + 1)
        _, temperature, _ = fit_noise(scores[some], true[some])
        right = (1 - noise) * softmax(scores / temperature)[np.arange(len(true)), true]
        weights[fold.held] *= right / (right + noise / len(data.names))
    return replace(data, row_weights=weights)


def out_of_fold(data: LabelledData, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Every row's scores, from pilots that train as long as the run does, and its labels."""
    folds: list[Fold] = data.judging_folds
    penalty = (settings.optimizer.weight_decay or 0) * len(data.row_weights)
    [scores] = Pilots(data, settings).scores(
        folds, [penalty], min(settings.trainer.epochs or 1, 60)
    )
    return scores, np.concatenate([fold.held_shares for fold in folds])
