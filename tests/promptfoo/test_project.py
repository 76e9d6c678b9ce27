import pytest

from replaylog.core.runners.promptfoo import config_in

PROVIDERS = [{"id": "openai:chat:support", "label": "small"}]


@pytest.mark.parametrize(
    ("config", "ran_here", "found"),
    [
        ({"description": "Support desk"}, True, True),
        ({"description": "Support desk", "providers": PROVIDERS}, False, True),
        ({"description": "Support desk", "providers": ["anthropic:messages:other"]}, False, False),
        ({"description": "Support desk"}, False, False),
        ({"description": "Lookalikes", "providers": PROVIDERS}, True, False),
        ({"providers": PROVIDERS}, False, False),
    ],
)
def test_a_folders_config_is_taken_only_if_the_eval_plainly_came_from_it(project, config, ran_here, found):
    header = {"config": config | {"basePath": str(project) if ran_here else "/builds/support"}}
    assert config_in(project, header) == (project / "promptfooconfig.yaml" if found else None)


def test_no_config_is_found_without_one_on_both_sides(project):
    assert config_in(project, {}) is None
    assert config_in(project.parent, {"config": {"basePath": str(project.parent)}}) is None
