"""The schema, arranged for reading."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Node = dict[str, Any]


@dataclass(frozen=True)
class Shape:
    text: str
    name: str = ""  # of the object that it is, or holds


@dataclass(frozen=True)
class Field:
    name: str
    shape: Shape
    description: str
    required: bool = False
    place: str = ""


@dataclass(frozen=True)
class Reply:
    status: str
    description: str
    shape: Shape | None


@dataclass(frozen=True)
class Operation:
    id: str
    method: str
    path: str
    summary: str
    description: str
    inputs: list[Field]
    replies: list[Reply]


class Reference:
    def __init__(self, schema: Node) -> None:
        self.schema = schema
        self._components: dict[str, Node] = schema["components"]["schemas"]

    def groups(self) -> dict[str, list[Operation]]:
        groups: dict[str, list[Operation]] = {}
        for path, methods in self.schema["paths"].items():
            for method, operation in methods.items():
                groups.setdefault(operation["tags"][0], []).append(self._operation(path, method, operation))
        return dict(sorted(groups.items(), key=lambda group: group[0] != "jobs"))

    def objects(self) -> dict[str, list[Field]]:
        """Those of replies. A request's fields stand with its operation."""
        return {
            name: list(self._fields(node))
            for name, node in self._components.items()
            if "properties" in node and not name.endswith("Request")
        }

    def _operation(self, path: str, method: str, node: Node) -> Operation:
        inputs = [
            Field(p["name"], self._shape(p["schema"]), p["description"], p.get("required", False), p["in"])
            for p in node.get("parameters", [])
        ]
        if body := node.get("requestBody"):
            inputs += self._fields(self._target(body["content"]["application/json"]["schema"]), "body")
        replies = [self._reply(status, reply) for status, reply in node["responses"].items()]
        description = node.get("description", "")
        return Operation(
            node["operationId"], method.upper(), path, node["summary"], description, inputs, replies
        )

    def _reply(self, status: str, node: Node) -> Reply:
        shapes = [
            self._shape(content["schema"]) if kind == "application/json" else Shape(kind)
            for kind, content in node.get("content", {}).items()
        ]
        headers = [
            f"Header `{name}`: {each['description']}" for name, each in node.get("headers", {}).items()
        ]
        return Reply(status, ". ".join([node["description"], *headers]), next(iter(shapes), None))

    def _fields(self, node: Node, place: str = "") -> Iterator[Field]:
        for name, inner in node["properties"].items():
            required = bool(place) and name in node.get("required", [])
            yield Field(name, self._shape(inner), inner.get("description", ""), required, place)

    def _target(self, node: Node) -> Node:
        return self._components[node["$ref"].rpartition("/")[2]]

    def _shape(self, node: Node) -> Shape:
        if "$ref" in node:
            target, name = self._target(node), node["$ref"].rpartition("/")[2]
            shape = Shape(name, name) if "properties" in target else self._shape(target)
        elif parts := node.get("allOf") or node.get("oneOf"):
            shape = self._shape(parts[0])  # the others allow an empty text or null
        elif "items" in node:
            item = self._shape(node["items"])
            shape = Shape(f"list of {item.text}", item.name)
        elif "enum" in node:
            shape = Shape(" | ".join(str(value) for value in node["enum"] if value is not None))
        else:
            kind, spelling = node.get("type", "any"), node.get("format")
            shape = Shape(f"{kind} ({spelling})" if spelling and kind == "string" else kind)
        return Shape(f"{shape.text} or null", shape.name) if node.get("nullable") else shape
