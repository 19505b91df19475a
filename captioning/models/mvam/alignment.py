"""Lays one picture over the other before their cells are compared, for "mvam-edits".

A cell is 16 pixels wide, so its features blur a small thing, and they change when the camera goes far round. Pixels do
neither once they are aligned. So keypoints and optical flow find the camera's move, and each cell is told how much its
own pixels differ from those that now lie on them. These are only clues: the network learns how far to trust them.
"""

import threading
from typing import Any, NamedTuple

import cv2
import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from captioning.core.pictures import Picture
from captioning.models.backbones import CELLS, GRID
from captioning.models.backbones.backbone import squash

SIDE = 224  # pixels are compared at this size
KEYPOINT_SIDE = 352
MOST_KEYPOINTS = 600
FAINTEST_KEYPOINT = 0.015  # half of SIFT's usual contrast, or a plain table would have none
NEXT_BEST = 0.8  # a keypoint's match must be so much nearer than its second best
FEWEST_MATCHES = 10
TOLERANCE = 2.5  # pixels by which a match may miss the homography
MOST_ZOOM = 6.0  # in area
SURE_MATCHES = 25  # from so many, spread over so much of the picture, the homography beats the cells' own fit
SURE_SPREAD = 0.2
FLOW_STEP = 8  # pixels between the places at which the flow refines the homography
WINDOW = 7  # pixels across, in which two pictures' patterns are correlated
PLAIN = 30.0  # a variance of grey levels below which a window has no pattern to speak of

# For each cell: where it lies in the other picture (2), whether that is sure (1), and then the clues.
PLACES, CLUES = 3, 16
REMEMBERED = 64

Pixels = NDArray[np.uint8]
Floats = NDArray[Any]  # float32, which NumPy's types lose track of
Homography = NDArray[np.floating]


class _Prepared(NamedTuple):
    pixels: Pixels  # [SIDE, SIDE, 3]
    points: Floats  # of its keypoints, in those pixels
    descriptors: Floats


def _keys(*pictures: Picture) -> tuple[str, ...]:
    return tuple(picture.key() for picture in pictures)


def aligned(before: Picture, after: Picture) -> Floats:
    """[2, cells, PLACES + CLUES]. Swapping the pictures swaps the rows exactly."""
    if before.key() <= after.key():
        return _aligned(before, after)
    return _aligned(after, before)[::-1].copy()


@cached(LRUCache(REMEMBERED), key=_keys, lock=threading.Lock())
def _aligned(first: Picture, second: Picture) -> Floats:
    one, other = _prepared(first), _prepared(second)
    homography, matches, spread = _by_keypoints(one, other)
    homography = _refined(homography, one.pixels, other.pixels)
    is_sure = matches >= SURE_MATCHES and spread >= SURE_SPREAD
    views = ((one, other, homography), (other, one, np.linalg.inv(homography)))
    rows = [
        np.column_stack([_places(move), np.full(CELLS, is_sure), _clues(own.pixels, its.pixels, move, matches)])
        for own, its, move in views
    ]
    return np.stack(rows).astype(np.float32)


@cached(LRUCache(REMEMBERED), key=_keys, lock=threading.Lock())
def _prepared(picture: Picture) -> _Prepared:
    square = picture.reduced(lambda image: squash(image, KEYPOINT_SIDE))
    sift = cv2.SIFT.create(MOST_KEYPOINTS, contrastThreshold=FAINTEST_KEYPOINT)
    keypoints, descriptors = sift.detectAndCompute(np.asarray(square.convert("L")), None)
    points: Floats = np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2)
    points = (points + 0.5) * SIDE / KEYPOINT_SIDE - 0.5
    return _Prepared(np.asarray(squash(square, SIDE)), points, np.asarray(descriptors if keypoints else [], np.float32))


# ── The camera's move ─────────────────────────────────────────────────────────────────────────────────────────────────


def _by_keypoints(one: _Prepared, other: _Prepared) -> tuple[Homography, int, float]:
    """From one's pixels to the other's; with how many matches agree, and the share of the picture that they span."""
    if min(len(one.points), len(other.points)) >= FEWEST_MATCHES:
        nearest = cv2.BFMatcher().knnMatch(one.descriptors, other.descriptors, k=2)
        clear = [
            (best.queryIdx, best.trainIdx) for best, second in nearest if best.distance < NEXT_BEST * second.distance
        ]
        own, others = np.array(clear, int).reshape(-1, 2).T
        homography, agreeing = _fitted(one.points[own], other.points[others], TOLERANCE)
        if homography is not None:
            return homography, len(agreeing), cv2.contourArea(cv2.convexHull(agreeing)) / SIDE**2
    return np.eye(3), 0, 0.0


def _refined(homography: Homography, one: Pixels, other: Pixels) -> Homography:
    """By the flow that is left. It also finds a small move where there were too few keypoints."""
    grey = _grey(one)
    flow = _flow(grey, _grey(_warped(other, homography)))
    grid = _pixel_places()
    every = np.s_[FLOW_STEP // 2 :: FLOW_STEP, FLOW_STEP // 2 :: FLOW_STEP]
    has_a_pattern = (_variance(grey.astype(np.float32)) > PLAIN / 3) & _is_shown(homography)
    usable = has_a_pattern[every]
    correction, agreeing = _fitted(grid[every][usable], (grid + flow)[every][usable], TOLERANCE / 2)
    if correction is None or 2 * len(agreeing) <= usable.sum():
        return homography
    return homography @ correction


def _fitted(sources: Floats, targets: Floats, tolerance: float) -> tuple[Homography | None, Floats]:
    """With the sources that agree. None where too few do, or where no camera could have moved so."""
    if len(sources) < FEWEST_MATCHES:
        return None, sources
    homography, agrees = cv2.findHomography(sources, targets, cv2.RANSAC, tolerance, maxIters=500)
    if homography is None or agrees.sum() < FEWEST_MATCHES:
        return None, sources
    corners = np.array([[0, 0, 1], [SIDE, 0, 1], [SIDE, SIDE, 1], [0, SIDE, 1]]) @ homography.T
    if (corners[:, 2] <= 0).any():
        return None, sources
    zoom = cv2.contourArea((corners[:, :2] / corners[:, 2:]).astype(np.float32), oriented=True) / SIDE**2
    return (np.asarray(homography, np.float64) if 1 / MOST_ZOOM < zoom < MOST_ZOOM else None), sources[agrees[:, 0] > 0]


def _places(homography: Homography) -> Floats:
    """Where each cell's centre lies in the other picture: x and y in cells, from that picture's centre."""
    cell = SIDE / GRID
    steps = (np.arange(GRID, dtype=np.float32) + 0.5) * cell
    centres = np.dstack(np.meshgrid(steps, steps)).reshape(1, CELLS, 2)
    places: Floats = cv2.perspectiveTransform(centres, homography)[0] / cell - GRID / 2
    return places.clip(-2 * GRID, 2 * GRID)


# ── What differs ──────────────────────────────────────────────────────────────────────────────────────────────────────


def _clues(own: Pixels, other: Pixels, homography: Homography, matches: int) -> Floats:
    """[cells, CLUES], each of about the size 1."""
    is_shown = _is_shown(homography)
    laid = _warped(other, homography)
    # The flow takes up parallax. It also takes up a thing that moved a little, so both views are kept.
    flow = _flow(_grey(own), _grey(laid))
    bent = cv2.remap(laid, _pixel_places() + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    colours = own.astype(np.float32)
    rigid, loose = (_differences(colours, _in_the_light_of(colours, each, is_shown)) for each in (laid, bent))
    edges = [_variance(_grey(each).astype(np.float32)) for each in (own, laid)]

    of_pixels = [
        *rigid,
        *loose,
        np.hypot(flow[..., 0], flow[..., 1]) / FLOW_STEP,
        np.log((edges[0] + PLAIN) / (edges[1] + PLAIN)),
    ]
    means = [_shrunk(each * is_shown, GRID) for each in of_pixels]
    # A small thing fills only a part of its cell.
    peaks = [_shrunk(each[0] * is_shown, 3 * GRID).reshape(GRID, 3, GRID, 3).max((1, 3)) for each in (rigid, loose)]
    of_cells = [*means, *peaks, _shrunk(1 - is_shown.astype(np.float32), GRID)]
    # A difference means more where the rest agrees to the pixel.
    usual = [float(np.median(each)) for each in (means[0], means[3], means[5])]
    of_the_pair = [*usual, np.log1p(matches) / 4, np.log(_colourfulness(own) / _colourfulness(other))]
    clues = np.column_stack([*(each.flatten() for each in of_cells), np.tile(of_the_pair, (CELLS, 1))])
    return np.arcsinh(clues, dtype=np.float32)


def _differences(own: Floats, other: Floats) -> tuple[Floats, Floats, Floats]:
    """For each pixel: in colour; in hue, which a shadow leaves alone; and in pattern, which any light does."""
    neighbours = np.ones((3, 3), np.uint8)  # a pixel agrees if it lies within the range of those around its match
    beyond = cv2.max(own - cv2.dilate(other, neighbours), cv2.erode(other, neighbours) - own).clip(min=0)
    in_colour = _summed(beyond) / 24

    shares = [cv2.blur(each / (_summed(each)[..., None] + 60), (5, 5)) for each in (own, other)]
    in_hue = 12 * _summed(cv2.absdiff(*shares))

    first, second = _summed(own) / 3, _summed(other) / 3
    covariance = _mean(first * second) - _mean(first) * _mean(second)
    in_pattern = 3 * (1 - (2 * covariance + PLAIN) / (_variance(first) + _variance(second) + PLAIN))
    return in_colour, in_hue, in_pattern


def _in_the_light_of(own: Floats, other: Pixels, is_shown: NDArray[np.bool_]) -> Floats:
    """With each channel's exposure matched. Medians, so that what changed has no say."""
    every = np.s_[::4, ::4]
    ratios = ((own[every] + 10) / (other[every] + np.float32(10)))[is_shown[every]]
    gains = np.median(ratios, 0) if len(ratios) else np.ones(3, np.float32)
    lit: Floats = (other + np.float32(10)) * gains - 10
    return lit


def _colourfulness(pixels: Pixels) -> float:
    """Never quite 0, for a ratio's sake."""
    return float(np.ptp(pixels[::4, ::4], axis=-1).mean()) + 1


def _flow(own: Pixels, other: Pixels) -> Floats:
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    return np.asarray(finder.calc(own, other, None), np.float32)


def _warped(other: Pixels, homography: Homography, border: int = cv2.BORDER_REPLICATE) -> Pixels:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpPerspective(other, homography, (SIDE, SIDE), flags=flags, borderMode=border), np.uint8)


def _is_shown(homography: Homography) -> NDArray[np.bool_]:
    """Whether the other picture shows each pixel's place."""
    return _warped(np.full((SIDE, SIDE), 255, np.uint8), homography, cv2.BORDER_CONSTANT) == 255


def _pixel_places() -> Floats:
    steps = np.arange(SIDE, dtype=np.float32)
    return np.dstack(np.meshgrid(steps, steps))


def _grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def _summed(channels: NDArray[np.floating]) -> Floats:
    return np.asarray(channels @ np.ones(3, np.float32), np.float32)


def _mean(values: Floats) -> Floats:
    return np.asarray(cv2.blur(values, (WINDOW, WINDOW)), np.float32)


def _variance(values: Floats) -> Floats:
    return (_mean(values * values) - _mean(values) ** 2).clip(min=0)


def _shrunk(values: NDArray[np.floating], side: int) -> Floats:
    return np.asarray(cv2.resize(values.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA), np.float32)
