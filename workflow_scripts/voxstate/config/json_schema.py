"""Generate the JSON schema of a study file from the pydantic models and config.yaml.

Regenerate the committed copy with:

    python -m voxstate.config.json_schema > docs/study.schema.json

The schema checks keys, types and ranges. Constraints between settings are checked only when a
study is loaded. It assumes a YAML 1.2 parser, as editors have, for which 2e6 is a number.
"""

import json
import re
import sys
from typing import Any, override

import yaml
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from voxstate.config.loading import SYSTEM_NAME_PATTERN, read_defaults_text
from voxstate.config.schema import (
    STUDY_LEVEL_FIELDS,
    Recipe,
    Settings,
    StageSettings,
    System,
    wrap_in_list,
)

_TRAILING_COMMENT_PATTERN = re.compile(r"\s# (.*)")


class _StudySchemaGenerator(GenerateJsonSchema):
    """Describes the input that the validators accept, in place of the values that they return."""

    @override
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """Make all keys of the section `schema` optional, and reject unknown keys."""
        json_schema = super().model_schema(schema)
        # A section is described by its comment in config.yaml, and not by its Python class.
        for keyword in ("required", "title", "description"):
            json_schema.pop(keyword, None)
        return json_schema | {"additionalProperties": False}

    @override
    def field_title_should_be_set(self, schema: Any) -> bool:
        """Give no `schema` a title, which would only repeat its key."""
        return False

    @override
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """Accept a number for the string `schema`, as `coerce_numbers_to_str` does."""
        return super().str_schema(schema) | {"type": ["string", "number"]}

    @override
    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        """Accept a single item in place of a list, where `schema` applies `wrap_in_list`."""
        json_schema = super().function_before_schema(schema)
        if schema["function"]["function"] is wrap_in_list:
            return {"anyOf": [json_schema, json_schema["items"]]}
        return json_schema


def build_study_schema() -> JsonSchemaValue:
    """Return the JSON schema (draft 2020-12) of a study file."""
    schema = _build_model_schema(Settings)
    properties = schema["properties"]

    # `split_by_target` runs before validation: it reads a list or null, and derives `targets`.
    del properties["targets"]
    target_schema = properties["target"]
    target_list_schema = {"type": "array", "items": target_schema, "minItems": 1}
    properties["target"] = {"anyOf": [target_schema, target_list_schema, {"type": "null"}]}
    # config.yaml has null here, and the study file or the command line supplies the value.
    properties["manifest"] = {"anyOf": [properties["manifest"], {"type": "null"}]}
    # `Evaluation.validate_folds` rejects a number that is not a valid fold count.
    folds_schema = properties["evaluation"]["properties"]["folds"]
    for alternative in folds_schema["anyOf"]:
        if "string" in alternative["type"]:
            alternative["type"] = "string"
    properties["systems"] = {
        "type": "object",
        "propertyNames": {"pattern": f"^{SYSTEM_NAME_PATTERN.pattern}$"},
        "additionalProperties": _build_system_schema(),
    }

    defaults_text = read_defaults_text()
    _add_defaults(schema, yaml.safe_load(defaults_text))
    defaults_node = yaml.compose(defaults_text, yaml.SafeLoader)
    assert defaults_node is not None
    _add_descriptions(schema, defaults_node, defaults_text)
    return {"$schema": GenerateJsonSchema.schema_dialect, "title": "voxstate study file", **schema}


def _build_model_schema(model: type[BaseModel]) -> JsonSchemaValue:
    """Return the schema of `model` without references, so each setting can have its own default."""
    schema = model.model_json_schema(schema_generator=_StudySchemaGenerator)
    definitions = schema.pop("$defs")

    def inline_references(node: Any) -> Any:
        if isinstance(node, list):
            return [inline_references(item) for item in node]
        if not isinstance(node, dict):
            return node
        keywords = {key: inline_references(value) for key, value in node.items() if key != "$ref"}
        if "$ref" in node:
            return inline_references(definitions[node["$ref"].removeprefix("#/$defs/")]) | keywords
        return keywords

    return inline_references(schema)


def _build_system_schema() -> JsonSchemaValue:
    """Return the schema of an entry of `systems`, which refers to the top-level settings."""
    schema = _build_model_schema(System)
    properties = schema["properties"]
    for name in STUDY_LEVEL_FIELDS:
        del properties[name]
    for name in StageSettings.model_fields:
        properties[name] = {"$ref": f"#/properties/{name}"}
    for name in Recipe.model_fields:
        properties[name] = {"$ref": f"#/properties/recipe/properties/{name}"}
    return schema


def _add_defaults(schema: JsonSchemaValue, defaults: dict[str, Any]) -> None:
    """Set the `default` of each setting of the section `schema` to its value in `defaults`."""
    for name, setting_schema in schema["properties"].items():
        if "properties" in setting_schema:
            _add_defaults(setting_schema, defaults[name])
        else:
            setting_schema["default"] = defaults[name]


def _add_descriptions(schema: JsonSchemaValue, section_node: yaml.Node, text: str) -> None:
    """Describe each setting of the section `schema` by the comment on its line of YAML `text`."""
    for key_node, value_node in section_node.value:
        setting_schema = schema["properties"][key_node.value]
        line = text[key_node.start_mark.index :].partition("\n")[0]
        if comment := _TRAILING_COMMENT_PATTERN.search(line):
            setting_schema["description"] = comment[1]
        # The keys of a flow mapping share the line, and so the comment, of their section.
        if "properties" in setting_schema and not value_node.flow_style:
            _add_descriptions(setting_schema, value_node, text)


def format_study_schema() -> str:
    """Return the schema as the text of docs/study.schema.json."""
    return json.dumps(build_study_schema(), indent=2) + "\n"


if __name__ == "__main__":
    sys.stdout.write(format_study_schema())
