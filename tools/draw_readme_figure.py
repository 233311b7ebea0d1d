"""Draw the README's two pictures from the synthetic scenes."""

from pathlib import Path

from c2i import Collection, Tagger, load_dataset
from c2i.experiments import split_photos
from c2i.models import LC2IL1
from c2i.plots.drawing import Picture
from c2i.plots.evidence_maps import EvidenceMap
from c2i.plots.figure import Figure
from c2i.plots.photo_plots import selected_features


def kept_patches(train: Collection, test: Collection) -> Figure:
    """The first paper's Fig. 2, with its method and its features."""
    model = LC2IL1(patches_per_image=100, random_state=0)
    tagger = Tagger(features="sift", model=model, calibrate=False).fit(train)
    return selected_features(tagger, train, test, "cat")


def evidence(train: Collection, test: Collection) -> Figure:
    """The default tagger's reasons for one tag."""
    result = Tagger(features="dinov2-int8-regions").fit(train).evaluate(test)
    photo = test.paths[result.typical_photo(test.classes.index("cat"))]
    explanation = result.tagger.explain(photo, "cat")
    matches = explanation.strongest_for(3)
    small = Picture.of_photo(photo)
    outlined = EvidenceMap.of(explanation).on(small)

    figure = Figure(2.15, 9.4, by_hand=True)
    pictures = [
        (0.0, 2.4, small.flattened(), "A new photo"),
        (2.5, 2.4, outlined.flattened(), f"“cat”, probability {explanation.probability:.2f}"),
    ]
    for i, match in enumerate(matches):
        title = "The training regions that it matches best" if i == 1 else ""
        pictures.append((5.05 + 1.46 * i, 1.4, Picture.of_kept(match).tile(), title))
    for left, width, picture, title in pictures:
        ax = figure.place(left, 0.33, width, 1.8)
        ax.imshow(picture)
        ax.set_anchor("N")
        ax.set_axis_off()
        ax.set_title(title, fontsize=13)
    return figure


docs, parts = Path(__file__).parents[1] / "docs", split_photos(load_dataset("scenes"))
kept_patches(*parts).save(docs / "kept-patches.jpg", dpi=128)
evidence(*parts).save(docs / "evidence.jpg", dpi=128)
