"""The options that `add` and `score` share."""

from argparse import Namespace

from bandwise.core.legend import LabelReading


def label_reading(options: Namespace) -> LabelReading:
    return LabelReading(
        nodata_is_class=options.nodata_is_class,
        field=options.label_field,
        outside_is_unlabelled=options.outside == "unlabelled",
        encoding=options.encoding,
    )
