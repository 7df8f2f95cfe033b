"""Every public name explains its parameters, and its example runs."""

import doctest
import inspect
import re

import pytest

import dialoglue
from dialoglue.models.trained import TrainedModel

PUBLIC = {name: getattr(dialoglue, name) for name in dialoglue.__all__ if name != "__version__"}
METHODS = ("predict", "encode", "add_examples", "remove_intent", "update", "save", "push_to_hub")
PUBLIC |= {f"model.{name}": getattr(TrainedModel, name) for name in METHODS}
PUBLIC["task.split"] = dialoglue.Task.split
MADE_BY_USERS = ("Estimator", "Example", "ModelFamily", "Schema", "Setting", "Stage")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_its_parameters_and_an_example(cli, name):
    text = inspect.getdoc(value := PUBLIC[name])
    if inspect.isfunction(value) or name in MADE_BY_USERS:
        explained = re.findall(r"^    (\w+): ", text.partition("Args:")[2].partition("\n\n")[0], re.MULTILINE)
        assert explained == [key for key in inspect.signature(value).parameters if key != "self"]
    example = doctest.DocTestParser().get_doctest(text, {"dialoglue": dialoglue, "__name__": "example"}, name, None, 0)
    assert example.examples
    report = []
    assert doctest.DocTestRunner().run(example, out=report.append).failed == 0, "".join(report)
