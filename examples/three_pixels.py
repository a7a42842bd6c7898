"""Maximum entropy on three pixels whose sum is 100, so that all of it can be seen on a triangle.

As alpha falls, the most probable image moves from the grey one to the one that fits exactly. With
high noise the grey image already has chi2 < n, and the historic rule, chi2 = n, has no root.
"""

import sys

import numpy as np
from pictures import panels, save
from scipy.optimize import brentq
from scipy.special import xlogy

import retrodict as rd

TOTAL = 100.0
GREY = np.full(3, TOTAL / 3)
# Two blurred measurements, and the total, known so well that every solution lies on the triangle.
RESPONSE = np.array([[0.7, 0.3, 0.0], [0.1, 0.6, 0.3], [1.0, 1.0, 1.0]])
DATA = RESPONSE @ [68.0, 22.0, 10.0]
NOISES = {"Low noise": 3.0, "High noise": 18.0}
# Each is zero at its alpha. The total is a constraint, so it counts in neither n nor G.
N = 2
RULES = {
    "historic": lambda post: post.chi2 - N,
    "classic": lambda post: -2 * post.alpha * post.entropy - (post.good - 1),
}
CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(0.75)]]) / TOTAL


def errors(noise):
    return np.array([noise, noise, 1e-3])


def chi2(images, noise):
    return np.sum(((images @ RESPONSE.T - DATA) / errors(noise)) ** 2, axis=-1)


def entropy(images):
    return -np.sum(xlogy(images, images / GREY), axis=-1)


def solve(noise, alpha):
    return rd.infer(RESPONSE, rd.GaussianNoise(DATA, errors(noise)), rd.Entropy(GREY), alpha)


def chosen(noise):
    """The image at each rule's root, if it has one."""

    def criterion(log_alpha, rule):
        return RULES[rule](solve(noise, np.exp(log_alpha)))

    ends = np.log([1e-4, 10.0])
    return {
        rule: solve(noise, np.exp(brentq(criterion, *ends, args=(rule,), xtol=1e-4)))
        for rule in RULES
        if criterion(ends[0], rule) * criterion(ends[1], rule) < 0
    }


def draw(axes, noise, points):
    steps = np.linspace(0, TOTAL, 201)
    images = np.array([(a, b, TOTAL - a - b) for a in steps for b in steps if a + b <= TOTAL])
    plane = (images @ CORNERS).T
    axes.fill(*(TOTAL * CORNERS).T, fill=False)
    levels = [-60, -40, -25, -15, -8, -3, -0.5]
    axes.tricontour(*plane, entropy(images), levels, colors="0.6", linewidths=0.8)
    misfits = chi2(images, noise)
    axes.tricontour(*plane, misfits, [0.1, 0.5, 8, 30, 100], colors="C0", linewidths=0.8)
    axes.tricontour(*plane, misfits, [N], colors="C0", linewidths=2.2)
    axes.plot([], "--", color="0.6", label="entropy")
    axes.plot([], color="C0", label="chi2; bold where it is n")

    track = np.array([solve(noise, a / noise**2).estimate for a in np.logspace(3, -1.5, 19)])
    axes.plot(*(track @ CORNERS).T, "s-", color="k", markersize=3, label="track of alpha")
    axes.plot(*GREY @ CORNERS, "o", color="k", fillstyle="none", markersize=11, label="grey image")
    for rule, post in points.items():
        marker, colour = {"historic": ("D", "C3"), "classic": ("^", "C2")}[rule]
        label = f"{rule}: alpha = {post.alpha:.2g}"
        axes.plot(*post.estimate @ CORNERS, marker, color=colour, markersize=9, label=label)
    if "historic" not in points:
        axes.plot([], " ", label="historic: no root")
    for number, corner in enumerate(TOTAL * CORNERS, start=1):
        axes.text(
            corner[0], corner[1] + (0.02 if corner[1] else -0.05), f"pixel {number}", ha="center"
        )
    axes.set(aspect="equal", xlim=(-0.08, 1.2), ylim=(-0.08, 0.95))
    axes.axis("off")
    axes.legend(loc="upper right", frameon=False)


def main(folder="."):
    found = {name: chosen(noise) for name, noise in NOISES.items()}
    for name, points in found.items():
        print(f"{name}: the grey image has chi2 = {chi2(GREY, NOISES[name]):.2f}, for n = {N}")
        for rule, post in points.items():
            image = np.round(post.estimate, 1)
            print(f"  {rule:<9} alpha {post.alpha:<8.3g} chi2 {post.chi2:.2f}  image {image}")

    axes = panels(1, 2, (11.5, 5))
    for own, (name, noise) in zip(axes, NOISES.items(), strict=True):
        draw(own, noise, found[name])
        own.set_title(f"{name}: sigma = {noise:g}")
    save(axes, folder, "three_pixels", colours=64)
    return found


if __name__ == "__main__":
    main(*sys.argv[1:2])
