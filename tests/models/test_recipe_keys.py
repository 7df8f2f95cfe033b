"""The table of heads fits the recipes' keys, and only some keys change a recipe's hash."""

from dialoglue.models.encoder.heads.table import HEADS
from dialoglue.models.encoder.options import OPTIONS_BY_KIND
from dialoglue.models.recipes import resolve_recipe


def test_every_head_has_its_classes_and_names_real_options():
    assert HEADS.keys() == OPTIONS_BY_KIND.keys()
    for kind, heads in HEADS.items():
        for head in heads.values():
            assert set(head.reads) <= set(OPTIONS_BY_KIND[kind].model_fields)
            assert isinstance(head.network_class(), type)
            assert head.predictor is None or isinstance(head.predictor_class(), type)


def test_only_keys_that_change_the_output_change_a_recipes_hash():
    changes = [{}, {"checkpoint_seconds": 5}, {"frozen_layers": 3}]
    plain, checkpointed, frozen = (resolve_recipe("fast", "intent", overrides=one).key for one in changes)
    assert plain == checkpointed != frozen
