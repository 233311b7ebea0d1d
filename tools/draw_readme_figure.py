"""Draw the README's picture from the synthetic scenes."""

from pathlib import Path

from c2i import Tagger, load_dataset
from c2i.experiments import split_photos
from c2i.plots.drawing import Picture
from c2i.plots.evidence_maps import EvidenceMap
from c2i.plots.figure import Figure

train, test = split_photos(load_dataset("scenes"))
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
figure.save(Path(__file__).parents[1] / "docs" / "evidence.jpg", dpi=128)
