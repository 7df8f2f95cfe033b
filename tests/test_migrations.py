"""Old keys are read from what users stored, and are neither taken from a caller nor written again."""

import json

import pytest

import dialoglue
from dialoglue import InputError, migrations
from dialoglue.models.recipes import StoredRecipe, resolve_recipe


def test_a_former_key_is_refused_with_todays_name():
    with pytest.raises(InputError, match=r"Unknown key 'stranger_rate'\. Its name is now domain_dropout"):
        dialoglue.fit("demo-state", options={"stranger_rate": 0.1})


@pytest.mark.parametrize("start", ['based_on = "fast"', 'model = "encoder"\noptions.encoder = "e"'])
def test_a_recipe_file_may_have_former_keys(start, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(f"{start}\nkinds.state.stranger_rate = 0.1\ntransfer.state.source_stranger_rate = 0.2\n")
    options = resolve_recipe(path, "state", transfer=True).options
    assert (options.domain_dropout, options.source_domain_dropout) == (0.1, 0.2)
    assert "stranger" not in json.dumps(dialoglue.describe(path))


def test_a_stored_recipe_gets_todays_keys_only_if_it_is_of_the_encoder_family():
    stored = {"name": "fast", "options": {"stranger_threshold": 0.3}}
    assert StoredRecipe.model_validate(stored | {"model": "encoder"}).options == {"unseen_slot_threshold": 0.3}
    assert StoredRecipe.model_validate(stored | {"model": "theirs"}).options == stored["options"]


def test_a_results_changes_get_todays_keys():
    stored = {"recipe": {"model": "encoder"}, "changes": ["stranger_rate=0.1", "epochs=2"]}
    assert migrations.run_result(stored)["changes"] == ["domain_dropout=0.1", "epochs=2"]
